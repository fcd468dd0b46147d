# Where SAI talks with you. `sai connect slack` and `sai connect signal` fill this in.
# A channel takes only its topics: rules, corrections, asks, approvals, reports, notices, skills.
#
# slack:
#   owner: YOUR_MEMBER_ID
#   direct_messages: true # they go to the assistant
#   channels:
#     sai-eval:
#       id: THE_CHANNEL_ID
#       topics: [rules, corrections, asks, approvals, reports, notices, skills]
version: 1

# A rule fires when all of its conditions hold, and the most specific rule wins.
# Conditions: address, domain, list_id, recipient, subject, body, header.
# `bucket: none` settles a message without a label. After an edit, run `sai apply`.
version: 1
rules:
#  - address: billing@example.com
#    bucket: finance
#  - domain: example.org
#    subject: weekly digest
#    bucket: newsletters

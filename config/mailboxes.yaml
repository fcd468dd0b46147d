# The mailboxes that SAI tags, by name. `sai connect gmail` and `sai connect imap` add entries.
#
#   mailboxes:
#     fastmail:
#       source: imaps://owner@example.com@imap.fastmail.com/INBOX
#     archive:
#       source: ~/Mail/archive.mbox
version: 1
mailboxes: {}

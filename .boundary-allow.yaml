# What `sai boundary` may find in this repository. See docs/boundary.md.
version: 1
allow:
  - path: tests/*
    text: owner@gmail.com
    reason: A placeholder login, to test that Gmail over IMAP counts as Google's mail.

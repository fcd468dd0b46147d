# What the digest may do. The first rule that matches decides: allow, ask or deny.
version: 1
rules:
  - action: activity.read
    mode: allow
  - action: calendar.read # once you run `sai connect calendar`
    mode: allow
  - action: owner.tell
    mode: allow

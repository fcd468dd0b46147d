schema_version: "1"
opt_in: true

identity:
  workflow_id: daily-digest
  version: 1.0.0
  owner: SAI
  description: Posts yesterday's mail by bucket, today's calendar, waiting asks and spend.

trigger:
  kind: schedule
  config:
    cron: "30 7 * * *"

cascade:
  - tier_id: digest
    kind: code

eval:
  datasets:
    - kind: canaries
      path: canaries.jsonl
    - kind: edge_cases
      path: edge_cases.jsonl
    - kind: workflow
      path: workflow_regression.jsonl

outputs:
  - name: digest
    side_effect: none # it goes to you alone, so it needs no approval

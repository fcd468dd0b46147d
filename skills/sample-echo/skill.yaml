schema_version: "1"

identity:
  workflow_id: sample-echo
  version: 1.0.0
  owner: SAI
  description: The smallest skill. It says whether a text greets, thanks or takes leave.

trigger:
  kind: manual

cascade:
  - tier_id: rules
    kind: rules
    config:
      keyword_map:
        greeting: [hello, hi, good morning]
        thanks: [thanks, thank you]
        farewell: [goodbye, bye, see you]

tools: []

eval:
  datasets:
    - kind: canaries
      path: canaries.jsonl
    - kind: edge_cases
      path: edge_cases.jsonl
    - kind: workflow
      path: workflow_regression.jsonl

feedback:
  channel: sai-eval

outputs:
  - name: kind_of_text
    side_effect: none

policy:
  approval_required: false

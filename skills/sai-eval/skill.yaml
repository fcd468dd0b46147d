schema_version: "1"

identity:
  workflow_id: sai-eval
  version: 1.0.0
  owner: SAI
  description: Reads what the owner says to SAI, and turns it into one typed command.

trigger:
  kind: manual

# A model sees only what the parser cannot read, and only once you have connected one.
cascade:
  - tier_id: commands
    kind: commands
  - tier_id: local_llm
    kind: local_llm
    config: {schema: command.yaml, max_tokens: 200}
  - tier_id: cloud_llm
    kind: cloud_llm
    config: {schema: command.yaml, max_tokens: 200}
    cost_cap_per_call_usd: 0.05

eval:
  datasets:
    - kind: canaries
      path: canaries.jsonl
    - kind: edge_cases
      path: edge_cases.jsonl
    - kind: workflow
      path: workflow_regression.jsonl

feedback:
  patterns: []

outputs:
  - name: command
    side_effect: propose

policy:
  cost_cap_per_invocation_usd: 0.05
  daily_invocation_cap: 100

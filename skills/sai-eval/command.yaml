type: object
properties:
  name:
    type: string
    enum: [add_rule, remove_rule, correct, why, rules, proposals, review, status, cost, other]
  target: {type: string}
  bucket: {type: string}
required: [name, target, bucket]
additionalProperties: false

# A JSON Schema. An answer that breaks it counts as no answer.
type: object
properties:
  number:
    type: string
    description: The invoice's number, as it is written.
  total:
    type: number
    description: The amount that is due.
required: [number, total]
additionalProperties: false

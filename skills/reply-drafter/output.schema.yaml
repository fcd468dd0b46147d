type: object
properties:
  body:
    type: string
    description: The whole reply as plain text, without a subject and without quoting the message.
required: [body]
additionalProperties: false

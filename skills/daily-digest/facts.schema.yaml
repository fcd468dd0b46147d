type: object
properties:
  version: {enum: [1, "1"]}
  calendars:
    type: array
    description: Google Calendar ids; primary is your own.
    items: {type: string}
  list_subjects:
    type: array
    description: The buckets whose newest subjects are posted too.
    items: {type: string}
additionalProperties: false

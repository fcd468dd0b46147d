type: object
properties:
  version: {enum: [1, "1"]}
  owner: {type: string, description: The name that replies are signed with.}
  style: {type: string, description: How you write.}
  people:
    type: array
    items:
      type: object
      properties:
        address: {type: string, pattern: "@"}
        about: {type: string}
      required: [address, about]
      additionalProperties: false
  knowledge:
    type: array
    description: What a reply may state.
    items: {type: string}
  always_human:
    type: array
    description: Mail with one of these phrases gets no draft and reaches no model.
    items: {type: string, minLength: 1}
  send:
    type: boolean
    description: Send an approved reply instead of saving it. The policy must allow that too.
required: [always_human]
additionalProperties: false

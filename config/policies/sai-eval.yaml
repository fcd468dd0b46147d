# The bot may ask a model what you meant. It holds no other power.
version: 1
rules:
  - action: model.local
    mode: allow
  - action: model.cloud # nothing goes there until you connect a cloud model
    mode: allow

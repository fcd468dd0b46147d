# What the assistant may do. The first rule that matches decides: allow, ask or deny.
# What no rule names is denied. The target of tool.read and tool.write is the tool's name.
# Whatever stands here, a write needs approval while outside text is in the context.
version: 1
rules:
  - action: tool.write
    target: shell
    mode: deny # `ask` enables it; each command is approved even under `allow`
  - action: tool.*
    mode: allow
  - action: web.search # nothing goes there until you run `sai connect brave`
    mode: allow
  - action: model.* # nothing goes to the cloud until you connect a cloud model
    mode: allow

  # Which retrieved text a cloud model may be shown, by where it came from.
  - action: context.cloud
    target: documents
    mode: deny
  - action: context.cloud
    target: mail
    mode: deny
  - action: context.cloud # web, workspace, shell, and a skill's own tools
    mode: allow

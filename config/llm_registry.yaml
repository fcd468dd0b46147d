# Which model plays each role. Nothing is connected until `sai connect ollama`,
# `sai connect anthropic` or `sai connect openai` adds it. See docs/models.md.
#
#   cascade_local   the cheap LLM tier          agent        the assistant and the chat bot
#   cascade_cloud   the strong LLM tier         vision       messages with images
#   judge           second opinions, evals      reflection   rewriting prompts
#   embedding       document search (optional)
version: 1
roles:

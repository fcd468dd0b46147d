# The assistant's settings. What it may do stands in config/policies/assistant.yaml.
# See docs/assistant.md.
version: 1

documents_folder: # what `sai docs ingest` reads when no folder is named, such as ~/Documents
context_tokens: 12000 # the most that one request holds; the model's own limit may be lower
shell_seconds: 60
web_search: false # `sai connect brave` turns it on

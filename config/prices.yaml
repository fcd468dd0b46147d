# US dollars per million tokens, as of January 2027. A cloud model that is not listed is refused.
# Taken from Anthropic's documentation and the genai-prices package; check them against your bill.
version: 1

# `sai cost` compares with this model while no cloud model is connected.
compare_with: claude-haiku-5-5

models:
  claude-haiku-5-5:
    input: 0.10
    output: 0.50
    cache_read: 0.01
    cache_write: 0.125
    long_prompt_tokens: 100000
    long_prompt_factor: 5
  claude-haiku-4-5: {input: 1, output: 5, cache_read: 0.10, cache_write: 1.25}
  claude-sonnet-5-5: {input: 2, output: 10, cache_read: 0.10, cache_write: 2.50}
  claude-sonnet-5-6: {input: 2, output: 10, cache_read: 0.10, cache_write: 2.50}
  claude-opus-5-5: {input: 4, output: 20, cache_read: 0.20, cache_write: 5}
  claude-opus-5-6: {input: 4, output: 20, cache_read: 0.20, cache_write: 5}
  claude-fable-5-2: {input: 8, output: 40, cache_read: 0.20, cache_write: 10}

  # The rates for ordinary prompts. Add long_prompt_tokens before raising context_tokens far.
  gpt-6-luna: {input: 0.10, output: 0.50, cache_read: 0.01, cache_write: 0.125}
  gpt-6.1-terra: {input: 1, output: 5, cache_read: 0.05, cache_write: 1.25}
  gpt-6.2-sol: {input: 2, output: 10, cache_read: 0.10, cache_write: 2.50}
  gpt-5.4-mini: {input: 0.75, output: 4.50, cache_read: 0.075}
  gpt-5-mini: {input: 0.25, output: 2, cache_read: 0.025}
  gpt-4o-mini: {input: 0.15, output: 0.60, cache_read: 0.075}
  gemini-3.5-flash: {input: 1.50, output: 9, cache_read: 0.15}
  gemini-3.5-flash-lite: {input: 0.30, output: 2.50, cache_read: 0.03}
  text-embedding-3-small: {input: 0.02, output: 0}
  text-embedding-3-large: {input: 0.13, output: 0}

"""Counting tokens without the model's tokenizer: an estimate for fitting, a bound for money."""

import json
import re
from itertools import islice

from sai.llm.protocol import Prompt

IMAGE_TOKENS = 5000
FRAMING_TOKENS = 400  # chat template, and what a server adds to enforce a schema
MESSAGE_TOKENS = 10

# Errs on the high side: tokenizers keep most words whole, and some spend a token on each digit.
_TOKEN = re.compile(r" ?[A-Za-z][a-z]{0,3}|\s{1,4}|.", re.DOTALL)


def estimate_tokens(text: str) -> int:
    return len(_TOKEN.findall(text))


def trim(text: str, tokens: int) -> str:
    """The longest beginning of `text` that is estimated at no more than `tokens`."""
    first_left_out = next(islice(_TOKEN.finditer(text), max(tokens, 0), None), None)
    return text[: first_left_out.start()] if first_left_out else text


def most_tokens(prompt: Prompt) -> int:
    """No token is shorter than a byte."""
    total = FRAMING_TOKENS + len(prompt.system.encode()) + len(json.dumps(prompt.schema))
    for message in prompt.messages:
        total += MESSAGE_TOKENS + len(message.text.encode()) + IMAGE_TOKENS * len(message.images)
    return total

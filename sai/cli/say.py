"""`sai say`."""

from typing import Annotated

import typer

from sai.cli import output
from sai.feedback.chat.conversation import Conversation
from sai.home import Home


def say(
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="Try `sai say help`.")],
    json: output.Json = False,
) -> None:
    """Teach SAI in a sentence, such as "add rule: example.com -> L1/Finance"."""
    home = Home.from_environment()
    reply = Conversation(home, output.TERMINAL).say(" ".join(words))
    text = reply.as_text(home.db)
    if json:
        output.emit(
            {
                "reply": text,
                "proposal": reply.proposal and reply.proposal.id,
                "choices": [choice.label for choice in reply.choices],
            }
        )
    else:
        output.say(text)

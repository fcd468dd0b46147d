"""The effects that a skill's answer asks for: a reply, a post, or whatever its outputs declare."""

from collections.abc import Iterator, Mapping

from sai.cascade.tier import Decision
from sai.policy.effects import Effect
from sai.skills.manifest import Manifest

DRAFT, SEND, POST = "mail.draft", "mail.send", "chat.post"
CHAT = "trigger:slack_message"
"""In place of a mailbox, for items that came as chat messages."""


def reply_effect(action: str, decision: Decision, body: str) -> Effect:
    """Recipient and subject stand in it so that the owner approves what they can see."""
    from sai.mail.replies import reply_subject

    shown = {"to": decision.item.sender, "subject": reply_subject(decision.item), "body": body}
    return Effect(action, decision.mailbox, shown)


def post_effect(channel: str, text: str, thread: str = "") -> Effect:
    return Effect(
        POST, channel.lstrip("#"), {"text": text, **({"thread": thread} if thread else {})}
    )


def declared_effects(manifest: Manifest, decision: Decision) -> Iterator[Effect]:
    """For each output with a side effect, the text that the answer has under its name."""
    output, item = decision.answer and decision.answer.output, decision.item
    for declared in manifest.outputs:
        text = output.get(declared.name) if isinstance(output, Mapping) else output
        if not (isinstance(text, str) and text.strip()):
            continue
        if declared.side_effect == "post":
            yield post_effect(manifest.feedback.channel, text)
        elif declared.side_effect == "reply" and decision.mailbox == CHAT:
            yield post_effect(item.data["channel"], text, item.thread)
        elif declared.side_effect in ("draft", "reply", "send"):
            from sai.mail.replies import why_no_reply

            if not why_no_reply(item):
                yield reply_effect(
                    SEND if declared.side_effect == "send" else DRAFT, decision, text
                )

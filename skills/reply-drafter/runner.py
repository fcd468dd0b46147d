"""Keeps mail that must not be answered from the models, and turns their text into a request."""

from sai import NONE, Abstain, Answer, Context, Item, why_no_reply


def screen(item: Item, context: Context) -> Answer | None:
    reason = why_no_reply(item)
    return Answer(NONE, reason=f"no reply, since {reason}") if reason else None


def request(item: Item, answer: Answer, context: Context) -> None:
    if answer.label == NONE:
        return
    if not (body := answer.output["body"].strip()):
        raise Abstain("the reply is empty")
    if context.facts.get("send"):
        context.send_reply(body)
    else:
        context.draft_reply(body)

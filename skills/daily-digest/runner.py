"""The digest is counted, not written: no model takes part, and it costs nothing."""

from collections.abc import Iterator
from datetime import date, timedelta

from sai import Activity, Answer, Context, Denied, Event, Item, Unavailable

SUBJECT_CHARACTERS = 70


def digest(item: Item, context: Context) -> Answer:
    today = date.fromtimestamp(item.received_at) if item.received_at else date.today()
    activity = context.activity(today - timedelta(days=1))
    sections = [
        [f"Digest for {today:%A %d %B}"],
        list(mail_lines(activity, context.facts.get("list_subjects", []))),
        list(calendar_lines(today, context)),
        [
            f"Waiting for you: {counted(activity.questions, 'question')} (sai review), "
            f"{counted(activity.approvals, 'approval')} (sai proposals).",
            f"Spent yesterday: ${activity.spend_usd:.2f}.",
        ],
    ]
    text = "\n\n".join("\n".join(lines) for lines in sections if lines)
    context.tell_owner(text)
    return Answer(output=text)


def mail_lines(activity: Activity, listed: list[str]) -> Iterator[str]:
    yield f"Yesterday: {counted(sum(activity.mail.values()), 'message')}."
    for bucket, count in activity.mail.items():
        yield f"• {bucket}: {count}"
        for subject in activity.subjects.get(bucket, []) if bucket in listed else []:
            yield f"    {' '.join(subject.split())[:SUBJECT_CHARACTERS] or '(no subject)'}"


def calendar_lines(today: date, context: Context) -> Iterator[str]:
    try:
        found = [context.calendar(today, name) for name in context.facts.get("calendars", [])]
    except (Unavailable, Denied) as error:  # the rest of the digest is still worth having
        yield f"Today's calendar could not be read. {error}"
        return
    if any(events is not None for events in found):
        events = sorted((it for some in found for it in some or ()), key=lambda it: it.start)
        yield f"Today: {counted(len(events), 'event')}."
        yield from map(event_line, events)


def event_line(event: Event) -> str:
    when = f"{event.start or '…'}–{event.end or '…'}" if event.start or event.end else "all day"
    return f"• {when} {event.title}" + (f" ({event.location})" if event.location else "")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"

"""Working through the inbox: each event gets its reply, queued as the event is marked done."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from sai.assistant import conversation as assistant
from sai.assistant.events import Event as AssistantEvent
from sai.assistant.settings import SKILL as ASSISTANT
from sai.channels.sending import send_queued
from sai.channels.settings import SlackSettings, channel_name
from sai.channels.slack import posts
from sai.channels.slack.inbox import Event, Inbox
from sai.channels.slack.posts import SLACK
from sai.errors import Halt, SaiError
from sai.feedback.asks import Question
from sai.feedback.chat.commands import Command, Topic, from_slack, parse_all
from sai.feedback.chat.conversation import Conversation
from sai.feedback.chat.news import news
from sai.feedback.chat.replies import Offered, Reply
from sai.feedback.waiting_effects import effect_number
from sai.home import Home
from sai.overlay.history import active_release
from sai.overlay.release import Release
from sai.policy import outbox
from sai.policy.gate import Gate
from sai.skills.deliveries import handle_message, listening_on
from sai.skills.loader import load_skill

_INTERRUPTED = (
    "I was interrupted while I worked on this. Check `status`, and say it again if needed."
)
_FAULT = "That failed through a fault of mine. The log of `sai serve` has the details."

log = logging.getLogger("sai.slack")


class Bot:
    def __init__(self, home: Home, settings: SlackSettings) -> None:
        self.home, self.settings, self.inbox = home, settings, Inbox(home, settings)

    def handle_next(self) -> bool:
        """Returns whether there was an event."""
        release = active_release(self.home)
        if (taken := self.inbox.next()) is None:
            return False
        key, event, attempts = taken
        post = posts.offered_by(self.home.db, event.channel, event.ts)
        thread: str | None = post[1] if post else event.thread or event.ts
        if event.is_direct and thread == event.ts:
            thread = None  # a direct conversation flows on without threads
        try:
            reply = self._reply(release, event, post and post[0], attempts)
        except Halt:
            raise
        except SaiError as error:
            reply = Reply(str(error))
        except Exception:
            log.exception("A Slack event could not be handled.")
            reply = Reply(_FAULT)
        with self.home.db.transaction():
            if event.user == self.settings.owner:
                posts.queue(Gate(self.home, release, "sai"), event.channel, thread, reply)
            self.inbox.finish(key)
        return True

    def announce(self) -> None:
        release = active_release(self.home)
        gate = Gate(self.home, release, "sai")
        topics = {topic for it in self.settings.channels.values() for topic in it.topics}
        with self.home.db.transaction():
            for topic, reply in news(self.home, SLACK, topics):
                places: dict[str, list[Question]] = defaultdict(list)
                for question in reply.questions:
                    places[self._place(release, topic, question.skill)].append(question)
                skills = [it.skill for it in reply.proposals] + [it.skill for it in reply.effects]
                for place in places or [self._place(release, topic, *skills)]:
                    posts.queue(gate, place, None, replace(reply, questions=places[place]))

    def _place(self, release: Release, topic: Topic, skill: str = "") -> str:
        """The skill's `feedback.channel` if it has the topic, or else the first that has."""
        fit = {name: it.id for name, it in self.settings.channels.items() if topic in it.topics}
        with suppress(SaiError):  # SAI's own news, or a skill that is gone
            if place := fit.get(channel_name(load_skill(release, skill).manifest.feedback.channel)):
                return place
        return next(iter(fit.values()))

    def send(self) -> bool:
        try:
            return send_queued(self.home)
        finally:
            posts.settle(self.home.db)

    def _reply(self, release: Release, event: Event, post: Offered | None, attempts: int) -> Reply:
        if not self.inbox.admits(event) or (event.kind == "reaction" and not _fits(event, post)):
            return Reply()
        commands = parse_all(event.text)
        if attempts > 1 or (attempts and not _is_repeatable(commands)):
            return Reply(_INTERRUPTED)
        about = (
            post if post is not None else posts.offered_in(self.home, event.channel, event.thread)
        )
        name = self.settings.name_of(event.channel)
        if name is None:
            return self._direct(release, event, commands, about)
        topics = self.settings.channels[name].topics
        listening = listening_on(release, name, event.channel) if "skills" in topics else []
        is_owner = event.user == self.settings.owner
        if is_owner and (not listening or (commands and topics != ["skills"])):
            return Conversation(self.home, SLACK, event.channel, topics).say(event.text, about)
        for skill in listening if event.kind == "message" else ():
            text = from_slack(event.text)
            handle_message(self.home, skill, text, message=event.ts, thread=event.thread or "")
        return Reply()

    def _direct(
        self, release: Release, event: Event, commands: list[Command], about: Offered
    ) -> Reply:
        """Everything goes to the assistant, except the owner's yes and no."""
        talk = assistant.Conversation(self.home, release, channel=f"{SLACK}:{event.channel}")
        if [it.name for it in commands] not in (["approve"], ["reject"]):
            return self._told(talk.turn(from_slack(event.text)))
        only = about.approvals[0] if len(about.approvals) == 1 else ""
        effect = effect_number(commands[0].target or only)
        if effect and outbox.entry(self.home.db, effect).skill == ASSISTANT:
            return self._told(talk.resolve(effect, commands[0].name == "approve"))
        return Conversation(self.home, SLACK, event.channel, ["approvals"]).say(event.text, about)

    def _told(self, stream: Iterable[AssistantEvent]) -> Reply:
        events = [it for it in stream if it.type not in ("token", "tool")]
        lines = [
            f"[{it.number}] {it.name} {it.text}".strip() if it.type == "citation" else it.text
            for it in (events[-1], *events[:-1])
            if it.type != "approval"
        ]
        waiting = [outbox.entry(self.home.db, it.effect) for it in events if it.effect]
        return Reply("\n".join(lines).strip(), effects=waiting)


def _fits(reaction: Event, post: Offered | None) -> bool:
    return bool(post and (post.choices if reaction.text.isdigit() else post.approvals))


def _is_repeatable(commands: list[Command]) -> bool:
    """After a kill. An undo would go one step further, and free text may have used a tool."""
    return bool(commands) and not any(it.name.startswith("undo") for it in commands)

"""Working through the inbox: each message gets its reply, queued as it is marked done."""

import base64
import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress

from sai.assistant.briefing import MAX_IMAGE_BYTES, MAX_IMAGES
from sai.assistant.conversation import Conversation
from sai.assistant.events import Event
from sai.assistant.people import OWNER, Person
from sai.channels.sending import send_queued
from sai.channels.settings import SignalSettings
from sai.channels.signal import inbox, posts
from sai.channels.signal.checks import reading
from sai.channels.signal.daemon import Daemon
from sai.channels.signal.inbox import Message
from sai.channels.signal.posts import SIGNAL, About
from sai.channels.signal.routing import is_command
from sai.errors import Halt, SaiError
from sai.feedback.chat import news
from sai.feedback.chat.commands import parse
from sai.feedback.chat.conversation import Conversation as Teaching
from sai.feedback.chat.replies import Reply
from sai.feedback.waiting_effects import effect_number
from sai.home import Home
from sai.overlay.history import active_release
from sai.overlay.release import Release
from sai.policy import outbox
from sai.policy.effects import Effect
from sai.policy.gate import Gate

SECONDS_BETWEEN_TYPING = 10  # Signal shows it for 15

_INTERRUPTED = "I was interrupted while I worked on that. Please check, and say it again if needed."
_FAULT = "That failed through a fault of mine. The log of `sai serve` has the details."

log = logging.getLogger("sai.signal")


class Bot:
    def __init__(self, home: Home, settings: SignalSettings) -> None:
        self.home, self.db, self.settings = home, home.db, settings

    def handle_next(self) -> bool:
        """Returns whether there was a message. One that a kill cut short is never run twice."""
        release = active_release(self.home)
        if (taken := inbox.take(self.db)) is None:
            return False
        message, attempts = taken
        is_chat = True
        try:
            reply, is_chat = (
                (Reply(_INTERRUPTED), True) if attempts else self._reply(release, message)
            )
        except Halt:
            raise
        except SaiError as error:
            reply = Reply(str(error))
        except Exception:
            log.exception("A Signal message could not be handled.")
            reply = Reply(_FAULT)
        with self.db.transaction():
            posts.queue(Gate(self.home, release, "sai"), message.number, [reply], is_chat)
            if message.number == self.settings.owners_number:
                news.mark_told(self.db, SIGNAL, reply.offered.approvals)
            inbox.finish(self.db, message)
        return True

    def announce(self) -> None:
        gate = Gate(self.home, active_release(self.home), "sai")
        with self.db.transaction():
            replies = [reply for _, reply in news.news(self.home, SIGNAL, self.settings.topics)]
            posts.queue(gate, self.settings.owners_number, replies)

    def send(self) -> None:
        try:
            send_queued(self.home)
        finally:
            posts.settle(self.db)

    def _reply(self, release: Release, message: Message) -> tuple[Reply, bool]:
        """And whether it is the assistant's."""
        about, number = posts.about(self.db, message), message.number
        if number not in self.settings.people or (
            message.is_reaction and not about.offered.approvals
        ):
            return Reply(), False
        channel, is_owner = f"{SIGNAL}:{number}", number == self.settings.owners_number
        talk = Conversation(self.home, release, OWNER if is_owner else Person(channel), channel)
        with self._typing(release, number):
            if verdict := _own_verdict(talk, message, about):
                return self._told(talk.resolve(*verdict)), True
            is_typed = is_owner and not message.attachments
            if is_typed and is_command(self.home, release, message.text, about):
                teaching = Teaching(self.home, SIGNAL, topics=self.settings.topics)
                return teaching.say(message.text, about.offered), False
            if message.is_reaction:
                return Reply("That no longer waits."), True
            return self._told(talk.turn(message.text, self._images(release, message))), True

    def _told(self, stream: Iterable[Event]) -> Reply:
        events = [it for it in stream if it.type not in ("token", "tool")]
        cited = [f"[{it.number}] {it.name} {it.text}".strip() for it in events if it.number]
        notices = [it.text for it in events if it.type == "notice"]
        waiting = [outbox.entry(self.db, it.effect) for it in events if it.effect]
        return Reply("\n\n".join([events[-1].text, "\n".join(cited), *notices]), effects=waiting)

    def _images(self, release: Release, message: Message) -> list[bytes]:
        files = message.attachments
        if not files:
            return []
        if len(files) > MAX_IMAGES or not all(
            str(it["contentType"]).startswith("image/") and (it["size"] or 0) <= MAX_IMAGE_BYTES
            for it in files
        ):
            raise SaiError(
                f"Of attachments I read only images: up to {MAX_IMAGES}, of up to "
                f"{MAX_IMAGE_BYTES:,} bytes each. Send the message again without the others."
            )
        with reading(self.home, release), closing(Daemon(self.settings)) as daemon:
            fetched = [daemon.call("getAttachment", id=it["id"]) for it in files]
        return [base64.b64decode(it["data"]) for it in fetched]

    @contextmanager
    def _typing(self, release: Release, number: str) -> Iterator[None]:
        """A courtesy, so its failure is no error."""
        gate, is_over = Gate(self.home, release, "sai"), threading.Event()

        def show() -> None:
            with (
                suppress(SaiError),
                gate.permit(Effect("chat.typing", f"{SIGNAL}:{number}")),
                closing(Daemon(self.settings)) as daemon,
            ):
                daemon.call("sendTyping", recipient=[number])
                while not is_over.wait(SECONDS_BETWEEN_TYPING):
                    daemon.call("sendTyping", recipient=[number])
                daemon.call("sendTyping", recipient=[number], stop=True)

        typist = threading.Thread(target=show, daemon=True)
        typist.start()
        try:
            yield
        finally:
            is_over.set()
            typist.join(1)


def _own_verdict(talk: Conversation, message: Message, about: About) -> tuple[int, bool] | None:
    """A yes or no to a tool call of this person's own."""
    command, offered = parse(message.text), about.offered.approvals
    if command is None or command.name not in ("approve", "reject"):
        return None
    effect = effect_number(command.target or (offered[0] if len(offered) == 1 else ""))
    if effect and any(event.effect == effect for event in talk.waiting()):
        return effect, command.name == "approve"
    return None

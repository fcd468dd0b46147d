"""The `agent` tier: the same loop as in chat, once for each item or case."""

import json
from collections.abc import Generator, Sequence

from pydantic import ValidationError

from sai.assistant.agent import Agent, Think
from sai.assistant.briefing import Briefing
from sai.assistant.caller import Caller
from sai.assistant.people import OWNER, Person
from sai.assistant.rehearsal import Props, Scene, Understudy, stage
from sai.assistant.settings import SKILL
from sai.assistant.tools.catalogue import tools_of
from sai.assistant.tools.tool import Excerpt
from sai.assistant.tools.toolbox import Toolbox
from sai.assistant.window import shown
from sai.cascade.tier import Answer, Context, Decision, Status, TierSpec
from sai.errors import Halt, SaiError, Unavailable
from sai.files.schema import did_you_mean, explain
from sai.items import Item, sha256
from sai.llm.answers import Result
from sai.llm.protocol import Message, NotConnected, Prompt

MAX_ITEM_CHARACTERS = 6000


class AgentTier:
    def __init__(self, spec: TierSpec, context: Context) -> None:
        self.context = context
        self.briefing = Briefing(spec, context)
        self.model = context.models.find(self.briefing.config.role)
        self.prompt_path, self.instructions = self.briefing.prompt_path, self.briefing.prompt
        self.tools = tools_of(context)
        self.person = OWNER if context.skill == SKILL else Person(f"skill:{context.skill}")

    def answer(self, decisions: Sequence[Decision]) -> list[Answer]:
        if self.context.budget.is_live:
            callers = [Caller(self.context, self.person, "run") for _ in decisions]
            return [
                self._answer(Toolbox(caller, self.tools), decision.item, None)
                for caller, decision in zip(callers, decisions, strict=True)
            ]
        return [self._rehearse(decision.item) for decision in decisions]

    def _rehearse(self, item: Item) -> Answer:
        given = item.data
        if self.context.skill != SKILL:  # the rest of its input is the item itself
            given = {key: value for key, value in given.items() if key in Scene.model_fields}
        try:
            scene = Scene.model_validate(given)
        except ValidationError as error:
            return Answer("crashed", f"input: {' '.join(it for _, it in explain(error, Scene))}")
        for name in {step.tool for step in scene.steps} - {"none", *self.tools}:
            return Answer("crashed", f"no tool '{name}'. {did_you_mean(name, self.tools)}")
        person = self.person if scene.person == "owner" else Person("case:guest")
        with stage() as home:
            caller = Understudy(self.context, person, "case", stage=home)
            caller.set_up(scene)
            return self._answer(Props(caller, self.tools, scene), item, scene)

    def _answer(self, toolbox: Toolbox, item: Item, scene: Scene | None) -> Answer:
        """Only a case of the assistant is a person speaking. Any other item is outside text."""
        speaks = scene is not None and self.context.skill == SKILL
        source = "mail" if item.sender else "input"
        message = Message("user", item.text if speaks else _as_content(item, source))
        digests: list[str] = []
        agent: Agent | None = None
        try:
            if scene and scene.steps:
                model, think = None, scene.script()
            else:
                role, model = self.briefing.role_for([message])
                think = self._asking(toolbox.caller, role, item, digests)
            turns = scene.turns if scene else ()
            agent = self.briefing.agent(toolbox, model, think, message, turns)
            if not speaks:
                agent.sources.add(source)
            for _ in agent.run(item.text if speaks else "", self.context.limits.iteration_cap):
                pass
        except Halt:
            raise
        except SaiError as error:
            cost = agent.cost_usd if agent else 0
            return Answer(
                _status(error), str(error), cost_usd=cost, input_digest="".join(digests[:1])
            )
        return Answer(
            "answered",
            confidence=1.0,
            cost_usd=agent.cost_usd,
            output={"reply": agent.reply, "tools": agent.outcomes},
            input_digest="".join(digests[:1]),
        )

    def _asking(self, caller: Caller, role: str, item: Item, digests: list[str]) -> Think:
        """Nobody watches, so nothing is streamed. Only the answers to cases are cached."""

        def think(prompt: Prompt) -> Generator[str | Result, None, None]:
            digests.append(sha256(repr((caller.models.find(role), prompt)).encode()))
            cache = isinstance(caller, Understudy)
            yield caller.models.ask(self.briefing.call(caller, role, prompt, item.sender, cache))

        return think


def _status(error: SaiError) -> Status:
    if isinstance(error, NotConnected):
        return "absent"
    return "deferred" if isinstance(error, Unavailable) else "failed"


def _as_content(item: Item, source: str) -> str:
    fields = {"from": item.sender, "subject": item.subject, "text": item.text}
    data = {key: value for key, value in item.data.items() if key not in Scene.model_fields}
    lines = [f"{name}: {value}" for name, value in fields.items() if value]
    text = "\n".join([*lines, json.dumps(data, ensure_ascii=False) if data else ""])
    return f"Handle this item.\n{shown(Excerpt(text[:MAX_ITEM_CHARACTERS], [source]), None)}"

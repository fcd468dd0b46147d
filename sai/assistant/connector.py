"""Carries out `tool.write` for the gate, so that an approval from anywhere runs the tool once."""

from collections.abc import Sequence
from dataclasses import asdict

from sai.assistant.caller import Caller
from sai.assistant.people import Person
from sai.assistant.tools.catalogue import tools_of
from sai.assistant.tools.toolbox import failure
from sai.home import Home
from sai.overlay.release import Release
from sai.policy.budgets import Budget
from sai.policy.effects import Effect, Outcome
from sai.skills.loader import load_skill


class ToolConnector:
    def __init__(self, home: Home, release: Release, tool: str) -> None:
        self.home = home
        self.release = release
        self.tool = tool

    def perform(self, effects: Sequence[Effect]) -> list[Outcome]:
        return [self._run(effect) for effect in effects]

    def read_back(self, effects: Sequence[Effect]) -> list[Outcome]:
        return [Outcome("unknown", "SAI stopped while the tool ran")] * len(effects)

    def _run(self, effect: Effect) -> Outcome:
        args = effect.args
        try:
            skill = load_skill(self.release, args["skill"])
            context = skill.context(skill.gate(self.home), Budget())
            if (tool := tools_of(context).get(self.tool)) is None:
                return Outcome("failed", f"{skill.id} no longer has the tool {self.tool}")
            caller = Caller(context, Person(args["person"]), args["channel"], args["turn"])
            excerpts = tool.run(caller, args["arguments"])
        except Exception as error:
            return Outcome("failed", failure(error))
        return Outcome("done", result=[asdict(excerpt) for excerpt in excerpts])

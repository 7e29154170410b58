"""The judge and the mutator of a climb by cases, for the commands and for `optimize` alike."""

from dataclasses import dataclass
from functools import partial

from improve import Guards, InputError, Judge, Model, Propose, Run, digest
from improve_suite.base.views import Part
from improve_suite.cases.holdout import FEWEST_HELD_OUT
from improve_suite.judging.guarding import Guard, Guarding
from improve_suite.judging.judge import SuiteJudge
from improve_suite.judging.paste import PasteGuard
from improve_suite.project.assembly import Suite, original_files
from improve_suite.project.narrowing import NarrowedJudge, NarrowedMutator
from improve_suite.prompts.prompts import refuse_new_fields
from improve_suite.proposing.critic import Critic, without_secrets
from improve_suite.proposing.embedded import SmallMutator
from improve_suite.proposing.mutator import (
    CASES_HONESTY,
    EXAMPLES_HONESTY,
    INSTRUCTIONS,
    PIPELINE_TASK,
    PROMPT_TASK,
    PROMPTFOO_TASK,
    TEMPLATE_TASK,
    Mutator,
)
from improve_suite.running.cache import Cache


@dataclass(frozen=True)
class Wishes:
    """What the user asks of the edits."""

    goal: str
    worked_examples: bool
    seed: int

    def check(self, suite: Suite) -> None:
        if self.worked_examples and not suite.held_out:
            raise InputError(
                "Worked examples need held-out cases, or copying the answers would count as a "
                f"gain. Give enough cases to hold {FEWEST_HELD_OUT} out."
            )


class Search:
    """Make one after the run has begun."""

    def __init__(self, run: Run, suite: Suite, guards: Guards, wishes: Wishes) -> None:
        self.suite = suite
        self.view = suite.material.view
        self.guards = guards
        self.wishes = wishes
        cache = Cache(run.folder() / "results.jsonl", digest(suite.identity))
        criteria = without_secrets(suite.grader.criteria, suite.climbed, suite.held_out)
        self.critic = Critic(suite.climbed, criteria, cache)
        guarding = Guarding(guards, self.own_guards(run))
        self.by_cases = SuiteJudge(
            run, suite.grader, suite.climbed, suite.held_out, cache, guarding
        )
        self.judge: Judge = self.by_cases
        if isinstance(self.view, Part):
            self.judge = NarrowedJudge(self.by_cases, self.view)

    def own_guards(self, run: Run) -> list[Guard]:
        own: list[Guard] = []
        if template_guard := self.suite.material.template_guard:
            own.append(template_guard)
        if prompts := self.suite.material.prompts:
            own.append(prompts.guard)
            if "variable" not in self.guards.allow:
                fields = {name for case in self.suite.material.cases for name in case.fields}
                own.append(partial(refuse_new_fields, fields=fields))
        if "paste" not in self.guards.allow:
            docs = [criterion.doc for criterion in self.critic.criteria]
            original = self.view.shown(original_files(run))
            known = [*original.values(), self.guards.context, self.wishes.goal, *docs]
            paste_guard = PasteGuard(
                self.suite.climbed,
                self.suite.held_out,
                " ".join(known),
                worked_examples=self.wishes.worked_examples,
            )
            own.append(paste_guard.on_files)
        return own

    def mutator(self, model: Model, task: str) -> Propose:
        """`task` says how a case is run, where no model answers the artifact as a prompt."""
        honesty = EXAMPLES_HONESTY if self.wishes.worked_examples else CASES_HONESTY
        instructions = INSTRUCTIONS.format(task=self.prompt_task() or task, honesty=honesty)
        mutator = Mutator(model, instructions, self.critic, self.guards.context, self.wishes.goal)
        return self.narrowed(mutator)

    def small_mutator(self, model: Model) -> Propose:
        wishes = self.wishes
        mutator = SmallMutator(
            model, self.critic, self.by_cases.guard, wishes.seed, wishes.worked_examples
        )
        return self.narrowed(mutator)

    def narrowed(self, mutator: Propose) -> Propose:
        return NarrowedMutator(mutator, self.view) if isinstance(self.view, Part) else mutator

    def prompt_task(self) -> str:
        if self.suite.material.template_guard:
            return PROMPTFOO_TASK
        prompts = self.suite.material.prompts
        if not prompts:
            return ""
        if len(prompts.paths) > 1:
            return PIPELINE_TASK.format(paths=", ".join(prompts.paths))
        return PROMPT_TASK if prompts.is_plain else TEMPLATE_TASK

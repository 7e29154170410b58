"""A mutator for the embedded model, which can neither quote a text nor follow a long brief.

The code chooses what to change, and the model writes one short piece at a time: a rule, or an
example.
"""

import itertools
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from improve import Attempt, Candidate, Model, Refused, Version, plain
from improve_suite.base.text import words
from improve_suite.cases.cases import Case
from improve_suite.grading.criteria import Criterion
from improve_suite.judging.guarding import Guard
from improve_suite.judging.paste import answers
from improve_suite.proposing.critic import Critic
from improve_suite.proposing.layouts import Example, as_example, layout_of, with_lines
from improve_suite.proposing.mutator import is_flat, last_iteration
from improve_suite.running.analysis import failures, unmet

SHORT = 200  # characters of a case that the model is shown
DRAWS = 4  # ideas drawn for each candidate wanted, since many come out unusable
TEMPERATURE = 0.8
RULE_TOKENS = 32
EXAMPLE_TOKENS = 64
EXAMPLES_SHOWN = 3
WORKED_EXAMPLES = 6  # at once, since one alone invites a small model to repeat its answer
SHORTEST_RULE = 3  # words
SHORTEST_NAME = 4  # characters; a shorter word does not tie a rule to a case

RULE = (  # the system prompt, then two worked examples of a request and its reply
    "An assistant gave a bad reply. Write one short, general instruction that would prevent it.",
    "Message: Translate 'dog' into French.\n"
    "Bad reply: Sure! Here is the translation you asked for: chien\n"
    "Good reply: chien\n"
    "Requirement: no preamble",
    "Give only the translation, with nothing before it.",
    "Message: When did the shop open?\n"
    "Bad reply: 3rd of May, 2019\n"
    "Good reply: 2019-05-03\n"
    "Requirement: is iso date",
    "Write every date as YYYY-MM-DD.",
)
EXAMPLE = "Write one more example of the same kind, about something else."
EXAMPLE_REPLY = re.compile(r"(?:Input:)? *(?P<input>\S.*)\nOutput: *(?P<output>\S.*)")
UNIT = re.compile(  # what is moved or cut as a whole
    r"""
      ^Input:[ ].* \n Output:[ ].* \n?  # the two lines of an example
    | ^.*\S.* \n?                       # any other line that is not blank
    """,
    re.VERBOSE | re.MULTILINE,
)


@dataclass(frozen=True)
class Idea:
    description: str
    text: str  # the whole new artifact


NOTHING = Idea("", "")  # a draw that came to nothing


@dataclass(frozen=True)
class SmallMutator:
    """Draws on each source of ideas in turn, until it has enough candidates or no draws left."""

    model: Model
    critic: Critic
    guard: Guard
    seed: int
    worked_examples: bool = False

    def __call__(
        self, champion: Version, attempts: Sequence[Attempt], n: int
    ) -> Sequence[Candidate]:
        """Where there are several files, the iterations take them in turn."""
        paths = list(champion.files)
        start = last_iteration(attempts) % len(paths)
        for path in paths[start:] + paths[:start]:
            if candidates := self.candidates_for(path, champion, attempts, n):
                return candidates
        return []

    def candidates_for(
        self, path: str, champion: Version, attempts: Sequence[Attempt], n: int
    ) -> list[Candidate]:
        ideas = Ideas(self.model, self.critic, champion, path, self.seed, last_iteration(attempts))
        sources = [ideas.combinations(), ideas.requirements(), ideas.examples(), ideas.rules()]
        if self.worked_examples and len(champion.files) == 1:  # no case has a stage's own answer
            sources.insert(0, ideas.worked_examples())
        if is_flat(attempts):
            sources.insert(0, ideas.restructurings())

        versions = self.critic.cache.versions.values()
        judged = {words(files[path]) for files in versions}
        candidates: list[Candidate] = []
        draws = DRAWS * max(n, len(sources))
        for source in itertools.islice(itertools.cycle(sources), draws):
            idea = next_unjudged(source, judged)
            if idea.text and self.is_allowed(champion, path, idea.text):
                judged.add(words(idea.text))
                candidates.append(Candidate(idea.description, files={path: idea.text}))
            if len(candidates) == n:
                break
        return candidates

    def is_allowed(self, champion: Version, path: str, text: str) -> bool:
        """The model cannot learn from a refusal, so what would be refused is never offered."""
        try:
            self.guard(champion.files, {**champion.files, path: text})
        except Refused:
            return False
        return True


def next_unjudged(source: Iterator[Idea], judged: set[str]) -> Idea:
    """A model that keeps writing what was already judged gets only so many tries."""
    for idea in itertools.islice(source, DRAWS):
        if words(idea.text) not in judged:
            return idea
    return NOTHING


class Ideas:
    """The sources of ideas for one file. The model writes an idea only when it is drawn."""

    def __init__(
        self, model: Model, critic: Critic, champion: Version, path: str, seed: int, turn: int
    ) -> None:
        self.model = model
        self.critic = critic
        self.champion = champion
        self.path = path
        self.layout = layout_of(champion.files[path])
        self.text = self.layout.instructions
        self.results = critic.results(champion)
        self.failing = failures(critic.cases, self.results, turn)
        self.dice = random.Random(f"{seed} {turn}")

    def appended(self, text: str, lines: str, verb: str) -> Idea:
        whole = self.layout.with_instructions(with_lines(text, lines))
        return Idea(f'{verb} "{plain(lines)}"', whole)

    def restructurings(self) -> Iterator[Idea]:
        """Move a line to the end, where a small model heeds it most, or cut it."""
        units = UNIT.findall(self.text)
        if len(units) < 2:
            return
        for unit in self.dice.sample(units, len(units)):
            rest = self.text.replace(unit, "", 1)
            yield self.appended(rest, unit.strip(), "move to the end")
            yield Idea(f'cut "{plain(unit)}"', self.layout.with_instructions(rest))

    def combinations(self) -> Iterator[Idea]:
        """Add to the champion the lines by which a loser fixed some of its failures."""
        own_lines = self.text.splitlines()
        for loser in self.critic.losers(self.champion, self.results):
            its_lines = layout_of(loser.files[self.path]).instructions.splitlines()
            lines = [line for line in its_lines if line not in own_lines]
            if lines:
                yield self.appended(self.text, "\n".join(lines), "add from an earlier variant")

    def requirements(self) -> Iterator[Idea]:
        """State what a docstring asks for, the most failed first, with no model."""
        criteria = self.critic.criteria
        for index in sorted(range(len(criteria)), key=self.credit_lost, reverse=True):
            doc = criteria[index].doc
            if self.credit_lost(index) and doc and words(doc) not in words(self.text):
                yield self.appended(self.text, doc, "require")

    def credit_lost(self, index: int) -> float:
        """Over all the cases, to the criterion at that index."""
        return sum(1 - result.credits[index] for result in self.results.values())

    def worked_examples(self) -> Iterator[Idea]:
        """Add real cases with their answers: each answer in turn, and failing cases first."""
        whole = words(self.layout.text)
        usable = [case for case in self.critic.cases if self.makes_an_example(case)]
        unused = [case for case in usable if words(" ".join(case.inputs)) not in whole]
        while unused:
            self.dice.shuffle(unused)
            by_answer: dict[str, list[Case]] = defaultdict(list)
            for case in sorted(unused, key=lambda case: self.results[case.id].points):
                by_answer[self.right_answer(case)].append(case)
            in_turn = itertools.chain.from_iterable(itertools.zip_longest(*by_answer.values()))
            chosen = [case for case in in_turn if case][:WORKED_EXAMPLES]
            self.dice.shuffle(chosen)
            examples = [Example(case, self.right_answer(case)) for case in chosen]
            ids = ", ".join(plain(case.id) for case in chosen)
            yield Idea(f"add worked examples: cases {ids}", self.layout.with_examples(examples))

    def rules(self) -> Iterator[Idea]:
        """Have the model write an instruction that would have prevented a failure."""
        for case in itertools.cycle(self.failing):
            result = self.results[case.id]
            criterion = self.dice.choice(unmet(self.critic.criteria, result))
            request = rule_request(case, result.output, criterion)
            rule = self.write([*RULE, request], max_tokens=RULE_TOKENS, stop="\n")
            if self.is_new_sentence(rule) and not self.is_about_one_case(rule, case, criterion):
                yield self.appended(self.text, rule, "add the rule")
            else:
                yield NOTHING

    def is_new_sentence(self, rule: str) -> bool:
        """Whether a rule is whole, and is copied from neither the artifact nor our own prompt."""
        if not rule.endswith((".", "!")) or len(rule.split()) < SHORTEST_RULE:
            return False
        return words(rule) not in words(" ".join([self.text, *RULE]))

    def is_about_one_case(self, rule: str, case: Case, criterion: Criterion) -> bool:
        """Whether a rule has a word, such as a name, that only this case's input has."""
        other_inputs = [other.given for other in self.critic.cases if other is not case]
        elsewhere = words(" ".join([self.text, criterion.doc, *other_inputs]))
        own_words = set(words(case.given).split()) - set(elsewhere.split())
        return any(word in own_words and len(word) >= SHORTEST_NAME for word in words(rule).split())

    def examples(self) -> Iterator[Idea]:
        """Have the model invent a case like one that fails. Copying a real one would be refused."""
        usable = [case for case in self.critic.cases if self.makes_an_example(case)]
        if not usable:
            return
        for case in itertools.cycle(self.failing):
            shown = "\n\n".join(
                as_example(short(other.given), short(self.good_output(other)))
                for other in self.most_alike(case, usable)
            )
            reply = self.write([EXAMPLE, shown, "Input:"], max_tokens=EXAMPLE_TOKENS, stop="\n\n")
            invented = EXAMPLE_REPLY.match(reply)
            if invented:
                example = as_example(invented["input"], invented["output"])
                yield self.appended(self.text, example, "add the example")
            else:
                yield NOTHING

    def good_output(self, case: Case) -> str:
        """The champion's output where it passed, or else the expected answer, if there is one."""
        result = self.results[case.id]
        if result.passed:
            return result.output
        expected = answers(case)
        if expected:
            return expected[0]
        return ""

    def right_answer(self, case: Case) -> str:
        """The expected answer, or else the champion's output where it passed."""
        expected = answers(case)
        return expected[0] if expected else self.good_output(case)

    def makes_an_example(self, case: Case) -> bool:
        output = self.good_output(case)
        return bool(output) and len(case.given) + len(output) <= SHORT

    def most_alike(self, case: Case, others: Sequence[Case]) -> list[Case]:
        """A few cases at random, those of the same category first."""

        def distance(other: Case) -> tuple[bool, float]:
            return other.category != case.category, self.dice.random()

        return sorted(others, key=distance)[:EXAMPLES_SHOWN]

    def write(self, turns: Sequence[str], *, max_tokens: int, stop: str) -> str:
        seed = self.dice.getrandbits(31)
        reply = self.model.write(
            turns, temperature=TEMPERATURE, seed=seed, max_tokens=max_tokens, stop=[stop]
        )
        return plain(reply, lines=True)


def short(text: str) -> str:
    return plain(text)[:SHORT]


def rule_request(case: Case, output: str, criterion: Criterion) -> str:
    """A failure, in the form of the worked examples in RULE."""
    lines = [f"Message: {short(case.given)}", f"Bad reply: {short(output)}"]
    expected = answers(case)
    if expected:
        lines.append(f"Good reply: {short(expected[0])}")
    requirement = criterion.doc or criterion.name.replace("_", " ")
    lines.append(f"Requirement: {short(requirement)}")
    return "\n".join(lines)

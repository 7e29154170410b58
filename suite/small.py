"""A mutator for the embedded model, which can neither quote a text nor follow a long brief.

The code chooses what to change, and the model writes one short piece at a time: a rule, or a worked
example.
"""

import itertools
import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from improve import Attempt, Candidate, Files, Model, Refused, Version, plain

from .analysis import failed_assertions, failures
from .assertions import Assertion
from .cases import Case
from .critic import Critic
from .paste import answers
from .propose import is_flat, last_iteration
from .text import with_line_ends, words

SHORT = 200  # characters of a case that the model is shown
DRAWS = 4  # ideas drawn for each candidate wanted, since many come out unusable
TEMPERATURE = 0.8
RULE_TOKENS = 32
EXAMPLE_TOKENS = 64
EXAMPLES_SHOWN = 3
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
    guards: Callable[[Files, Files], None]
    seed: int

    def __call__(
        self, champion: Version, attempts: Sequence[Attempt], n: int
    ) -> Sequence[Candidate]:
        (path,) = champion.files
        ideas = Ideas(self.model, self.critic, champion, self.seed, last_iteration(attempts))
        sources = [ideas.combinations(), ideas.requirements(), ideas.examples(), ideas.rules()]
        if is_flat(attempts):
            sources.insert(0, ideas.restructurings())

        judged = self.judged_texts()
        candidates: list[Candidate] = []
        draws = DRAWS * max(n, len(sources))
        for source in itertools.islice(itertools.cycle(sources), draws):
            idea = next_unjudged(source, judged)
            files = {path: idea.text}
            if idea.text and self.is_allowed(champion.files, files):
                judged.add(words(idea.text))
                candidates.append(Candidate(idea.description, files=files))
            if len(candidates) == n:
                break
        return candidates

    def judged_texts(self) -> set[str]:
        """Every text that has been run on a case, reduced to its words."""
        texts: set[str] = set()
        for files in self.critic.cache.versions.values():
            texts.update(words(text) for text in files.values())
        return texts

    def is_allowed(self, champion: Files, candidate: Files) -> bool:
        """The model cannot learn from a refusal, so what would be refused is never offered."""
        try:
            self.guards(champion, candidate)
        except Refused:
            return False
        return True


def next_unjudged(source: Iterator[Idea], judged: set[str]) -> Idea:
    for idea in source:
        if words(idea.text) not in judged:
            return idea
    return NOTHING


class Ideas:
    """The sources of ideas for one champion. The model writes an idea only when it is drawn."""

    def __init__(
        self, model: Model, critic: Critic, champion: Version, seed: int, turn: int
    ) -> None:
        self.model = model
        self.critic = critic
        self.champion = champion
        (self.text,) = champion.files.values()
        self.results = critic.results(champion)
        self.failing = failures(critic.cases, self.results, turn)
        self.dice = random.Random(f"{seed} {turn}")

    def restructurings(self) -> Iterator[Idea]:
        """Move a line to the end, where a small model heeds it most, or cut it."""
        units = UNIT.findall(self.text)
        if len(units) < 2:
            return
        for unit in self.dice.sample(units, len(units)):
            rest = self.text.replace(unit, "", 1)
            yield appended(rest, unit.strip().replace("\r\n", "\n"), "move to the end")
            yield Idea(f'cut "{plain(unit)}"', rest)

    def combinations(self) -> Iterator[Idea]:
        """Add to the champion the lines by which a loser fixed some of its failures."""
        own_lines = self.text.splitlines()
        for loser in self.critic.losers(self.champion, self.results):
            lines = [line for line in loser.text.splitlines() if line not in own_lines]
            if lines:
                yield appended(self.text, "\n".join(lines), "add from an earlier variant")

    def requirements(self) -> Iterator[Idea]:
        """State what an assertion's docstring asks for, the most failed first, with no model."""
        assertions = self.critic.assertions
        for index in sorted(range(len(assertions)), key=self.times_failed, reverse=True):
            doc = assertions[index].doc
            if self.times_failed(index) and doc and words(doc) not in words(self.text):
                yield appended(self.text, doc, "require")

    def times_failed(self, index: int) -> int:
        """How many cases fail the assertion at that index."""
        return sum(not result.marks[index] for result in self.results.values())

    def rules(self) -> Iterator[Idea]:
        """Have the model write an instruction that would have prevented a failure."""
        for case in itertools.cycle(self.failing):
            result = self.results[case.id]
            assertion = self.dice.choice(failed_assertions(self.critic.assertions, result))
            request = rule_request(case, result.output, assertion)
            rule = self.write([*RULE, request], max_tokens=RULE_TOKENS, stop="\n")
            if self.is_new_sentence(rule) and not self.is_about_one_case(rule, case, assertion):
                yield appended(self.text, rule, "add the rule")
            else:
                yield NOTHING

    def is_new_sentence(self, rule: str) -> bool:
        """Whether a rule is whole, and is copied from neither the artifact nor our own prompt."""
        if not rule.endswith((".", "!")) or len(rule.split()) < SHORTEST_RULE:
            return False
        return words(rule) not in words(" ".join([self.text, *RULE]))

    def is_about_one_case(self, rule: str, case: Case, assertion: Assertion) -> bool:
        """Whether a rule has a word, such as a name, that only this case's input has."""
        other_inputs = [other.input for other in self.critic.cases if other is not case]
        elsewhere = words(" ".join([self.text, assertion.doc, *other_inputs]))
        own_words = set(words(case.input).split()) - set(elsewhere.split())
        return any(word in own_words and len(word) >= SHORTEST_NAME for word in words(rule).split())

    def examples(self) -> Iterator[Idea]:
        """Have the model invent a case like one that fails. Copying a real one would be refused."""
        usable = [case for case in self.critic.cases if self.makes_an_example(case)]
        if not usable:
            return
        for case in itertools.cycle(self.failing):
            shown = "\n\n".join(
                as_example(short(other.input), short(self.good_output(other)))
                for other in self.most_alike(case, usable)
            )
            reply = self.write([EXAMPLE, shown, "Input:"], max_tokens=EXAMPLE_TOKENS, stop="\n\n")
            invented = EXAMPLE_REPLY.match(reply)
            if invented:
                example = as_example(invented["input"], invented["output"])
                yield appended(self.text, example, "add the example")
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

    def makes_an_example(self, case: Case) -> bool:
        output = self.good_output(case)
        return bool(output) and len(case.input) + len(output) <= SHORT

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


def rule_request(case: Case, output: str, assertion: Assertion) -> str:
    """A failure, in the form of the worked examples in RULE."""
    lines = [f"Message: {short(case.input)}", f"Bad reply: {short(output)}"]
    expected = answers(case)
    if expected:
        lines.append(f"Good reply: {short(expected[0])}")
    requirement = assertion.doc or assertion.name.replace("_", " ")
    lines.append(f"Requirement: {short(requirement)}")
    return "\n".join(lines)


def as_example(given: str, output: str) -> str:
    return f"Input: {given}\nOutput: {output}"


def appended(text: str, lines: str, verb: str) -> Idea:
    addition = with_line_ends(f"\n{lines}\n", like=text)
    return Idea(f'{verb} "{plain(lines)}"', text.rstrip() + addition)

"""A mutator for the embedded model, which can neither quote a text nor follow a long brief.

The code chooses what to change, and the model writes one short piece at a time: a rule, or a worked example.
"""

import itertools
import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from improve import Attempt, Candidate, Files, LocalModel, Refused, Version, plain

from .analysis import failures
from .cases import Case
from .grading import Results
from .paste import answers, words
from .propose import Critic, is_flat

SHORT = 200  # characters of a case that the model is shown
DRAWS = 4  # ideas drawn for each candidate wanted, since many come out unusable
RULE = (
    "An assistant gave a bad reply. Write one short, general instruction that would prevent it.",
    "Message: Translate 'dog' into French.\nBad reply: Sure! Here is the translation you asked for: chien\n"
    "Good reply: chien\nRequirement: no preamble",
    "Give only the translation, with nothing before it.",
    "Message: When did the shop open?\nBad reply: 3rd of May, 2019\nGood reply: 2019-05-03\nRequirement: is iso date",
    "Write every date as YYYY-MM-DD.",
)
EXAMPLE = "Write one more example of the same kind, about something else."

Ideas = Iterator[tuple[str, str]]  # a description and a whole new text, which is empty where the idea came to nothing


def short(text: str) -> str:
    return plain(text)[:SHORT]


@dataclass(frozen=True)
class SmallMutator:
    model: LocalModel
    critic: Critic
    guards: Callable[[Files, Files], None]
    seed: int

    def __call__(self, champion: Version, attempts: Sequence[Attempt], n: int) -> Sequence[Candidate]:
        ((path, text),) = champion.files.items()
        results, turn = self.critic.results(champion), attempts[-1].iteration if attempts else 0
        chance = random.Random(f"{self.seed} {turn}")
        failing = list(failures(self.critic.cases, results, turn))
        sources = [
            self.combinations(champion, results),
            self.requirements(text, results),
            self.examples(text, failing, results, chance),
            self.rules(text, failing, results, chance),
        ]
        if is_flat(attempts):
            sources.insert(0, restructurings(text, chance))
        judged = [words(known) for files in self.critic.cache.versions.values() for known in files.values()]
        found: list[Candidate] = []
        for source in itertools.islice(itertools.cycle(sources), DRAWS * max(n, len(sources))):
            description, new = next(((d, new) for d, new in source if words(new) not in judged), ("", ""))
            if new and self.allowed(champion.files, {path: new}):
                judged.append(words(new))
                found.append(Candidate(description, files={path: new}))
            if len(found) == n:
                break
        return found

    def allowed(self, champion: Files, candidate: Files) -> bool:
        """The model cannot learn from a refusal, so an idea that would be refused is never offered."""
        try:
            self.guards(champion, candidate)
        except Refused:
            return False
        return True

    def combinations(self, champion: Version, results: Results) -> Ideas:
        """Add to the champion the lines by which a loser fixed some of its failures."""
        (text,) = champion.files.values()
        for loser, _, _ in self.critic.losers(champion, results):
            if lines := [line for line in loser.splitlines() if line not in text.splitlines()]:
                yield added(text, "\n".join(lines), "add from an earlier variant")

    def requirements(self, text: str, results: Results) -> Ideas:
        """State what an assertion's docstring asks for, the most failed first. This needs no model."""
        failed = [sum(not result.marks[i] for result in results.values()) for i in range(len(self.critic.assertions))]
        for count, assertion in sorted(zip(failed, self.critic.assertions, strict=True), key=lambda pair: -pair[0]):
            if count and assertion.doc and words(assertion.doc) not in words(text):
                yield added(text, assertion.doc, "require")

    def rules(self, text: str, failing: Sequence[Case], results: Results, chance: random.Random) -> Ideas:
        for case in itertools.cycle(failing):
            marks = zip(self.critic.assertions, results[case.id].marks, strict=True)
            assertion = chance.choice([assertion for assertion, mark in marks if not mark])
            lines = [f"Message: {short(case.input)}", f"Bad reply: {short(results[case.id].output)}"]
            lines += [f"Good reply: {short(answer)}" for answer in itertools.islice(answers(case), 1)]
            lines += [f"Requirement: {short(assertion.doc or assertion.name.replace('_', ' '))}"]
            rule = self.write([*RULE, "\n".join(lines)], chance, max_tokens=32, stop=["\n"])
            usable = rule.endswith((".", "!")) and len(rule.split()) > 2 and words(rule) not in words(f"{text} {RULE}")
            # A word that only this case has, such as a name, makes it a rule about one case.
            others = words(" ".join([text, assertion.doc, *(c.input for c in self.critic.cases if c is not case)]))
            own = {word for word in words(case.input).split() if f" {word} " not in others and len(word) > 3}
            yield added(text, rule, "add the rule") if usable and not own & {*words(rule).split()} else ("", "")

    def examples(self, text: str, failing: Sequence[Case], results: Results, chance: random.Random) -> Ideas:
        """Have the model invent a case like one that fails. Copying a real one would be refused."""
        good = {c.id: results[c.id].output if results[c.id].passed else next(answers(c), "") for c in self.critic.cases}
        usable = [case for case in self.critic.cases if good[case.id] and len(case.input + good[case.id]) <= SHORT]
        for case in itertools.cycle(failing if usable else []):
            alike = sorted(usable, key=lambda other: (other.category != case.category, chance.random()))[:3]
            shown = "\n\n".join(f"Input: {short(other.input)}\nOutput: {short(good[other.id])}" for other in alike)
            reply = self.write([EXAMPLE, shown, "Input:"], chance, max_tokens=64, stop=["\n\n"])
            if found := re.match(r"(?:Input:)? *(\S.*)\nOutput: *(\S.*)", reply):
                yield added(text, f"Input: {found[1]}\nOutput: {found[2]}", "add the example")
            else:
                yield "", ""

    def write(self, turns: Sequence[str], chance: random.Random, **options: object) -> str:
        return plain(self.model.write(turns, temperature=0.8, seed=chance.getrandbits(31), **options), lines=True)


def added(text: str, lines: str, verb: str) -> tuple[str, str]:
    end = "\r\n" if "\r\n" in text else "\n"
    return f'{verb} "{plain(lines)}"', text.rstrip() + f"\n{lines}\n".replace("\n", end)


def restructurings(text: str, chance: random.Random) -> Ideas:
    """Move a line to the end, where a small model heeds it most, or cut it. The two lines of an example go together."""
    units = re.findall(r"(?m)^Input: .*\nOutput: .*\n?|^.*\S.*\n?", text)
    for unit in chance.sample(units, len(units)) if len(units) > 1 else []:
        rest = text.replace(unit, "", 1)
        yield added(rest, unit.strip().replace("\r\n", "\n"), "move to the end")
        yield f'cut "{plain(unit)}"', rest

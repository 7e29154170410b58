"""What the embedded model is asked about a rubric, a sentence, or a few words of one.

Each question is a short list of worked examples, which the model continues with one word.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from improve.models.model import Model


def log_odds(model: Model, turns: Sequence[str], one: str, other: str) -> float:
    odds = model.odds(turns, [one, other])
    return math.log(odds[one] / odds[other])


class Question(NamedTuple):
    instruction: str
    examples: str
    yes: str
    no: str
    # The log-odds that count as yes. They are the default model's: SmolLM2's are a tenth as large,
    # so it seldom cuts anything.
    bar: float

    def holds_for(self, model: Model, case: str) -> bool:
        turns = [self.instruction, "Go on.", f"{self.examples}{case} =>"]
        return log_odds(model, turns, self.yes, self.no) > self.bar


ONLY_PROOFREADING = Question(
    "Say what each brief for an editor is about. errors: nothing but spelling, grammar and "
    "punctuation. style: also length, tone, clarity or content.",
    """Mend my spelling => errors
Mend my spelling and make it snappier => style
Accuracy (60 points) - No typos. Pace (40 points) - Gets to the point. => style
Typos (60 points) - None is left. Usage (40 points) - Commas and tenses are right. => errors
""",
    yes="errors",
    no="style",
    bar=2.5,  # in trials, briefs that asked for both reached 1.1, and proofreading began at 4
)
IS_COURTESY = Question(
    "Label each sentence. social: a courtesy, an apology, a boast or a cliche. informative: it "
    "explains, reports, instructs or asks for something.",
    """Warmest wishes, and apologies for cluttering your inbox. => social
Each value is checked before it is used. => informative
We pride ourselves on an unrivalled commitment to excellence. => social
You can do this in either order. => informative
Change is the one constant of modern life. => social
It did not go as planned. => informative
Should anything be unclear, I remain entirely at your disposal. => social
Tell me what you decide. => informative
""",
    yes="social",
    no="informative",
    bar=5,  # in trials, statements reached 4.6
)
IS_GENERIC = Question(
    "Label each sentence. empty: only a courtesy, a platitude or a boast, which would fit a text "
    "on any subject. specific: it names a particular thing, event, request or reason.",
    """Warmest wishes, and apologies for cluttering your inbox. => empty
Warmest wishes, and apologies for the late parcel. => specific
We pride ourselves on an unrivalled commitment to excellence. => empty
We pride ourselves on our unrivalled oak furniture. => specific
Please keep the gate shut. => specific
Change is the one constant of modern life. => empty
I am delighted to add that our marvellous choir reached the final. => specific
Should anything be unclear, I remain entirely at your disposal. => empty
""",
    yes="empty",
    no="specific",
    bar=0.25,  # in trials, courtesies that carried a fact stayed below 0
)
IS_FILLER = Question(
    "An editor drops the quoted words from each sentence. Say what is lost. filler: padding, hype "
    "or politeness. fact: a detail, a condition or a limit.",
    """Frankly, our breathtaking app lets drivers pay by phone.
"Frankly" => filler
"by phone" => fact
"breathtaking" => filler
I am delighted to report that the north pier is mostly open, if you would be so kind as to visit.
"north" => fact
"I am delighted to report that" => filler
"mostly" => fact
"if you would be so kind as to visit" => filler
""",
    yes="filler",
    no="fact",
    bar=8,  # it leans to "filler": in trials, facts reached 7.5, and most filler passed 9
)
IS_ALL_FILLER = IS_FILLER._replace(bar=4)  # of whole sentences; statements reached 3.3
# The embedded model would take minutes to write a rubric, and write a poor one.
CORRECTNESS = "### Correctness ({} points)\n- Spelling, grammar and punctuation are right."
DIRECTNESS = "### Directness (50 points)\n- Has no filler, hedges, hype or pleasantries."
PROOFREADING_RUBRIC = CORRECTNESS.format(100)
EDITING_RUBRIC = f"{CORRECTNESS.format(50)}\n\n{DIRECTNESS}"


def asks_to_tighten(model: Model, brief: str) -> bool:
    """Whether a rubric or a goal wants more than its errors corrected."""
    if brief in (PROOFREADING_RUBRIC, EDITING_RUBRIC):
        return brief == EDITING_RUBRIC
    return not ONLY_PROOFREADING.holds_for(model, " ".join(brief.replace("#", "").split()))


def says_nothing(model: Model, sentence: str) -> bool:
    """No one question is safe: a courtesy can carry a fact, and a fact can sound generic."""
    return (
        IS_COURTESY.holds_for(model, sentence)
        and IS_GENERIC.holds_for(model, sentence)
        and IS_ALL_FILLER.holds_for(model, f'{sentence}\n"{sentence.rstrip(".!?")}"')
    )


def is_filler(model: Model, phrase: str, sentence: str) -> bool:
    return IS_FILLER.holds_for(model, f'{sentence}\n"{phrase}"')


def stock_rubric(model: Model, goal: str) -> str:
    """The rubric of a run that is given none."""
    if goal and not asks_to_tighten(model, goal):
        return PROOFREADING_RUBRIC
    return EDITING_RUBRIC

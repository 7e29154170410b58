"""The experiment's baseline: a plain evolutionary loop, with no memory.

It has the same operators and primitives as the search. It runs inside a copy of the generator, as
`generator.rival`, so it may use only that and the standard library.
"""

import ast
from random import Random
from typing import Any

from .edits import EditSets
from .loop import Bred, evolve
from .trees import Trees


def breed(seed: str, budget: int, broken: str = "", missing: dict[str, Any] | None = None) -> Bred:
    """Write a missing function, or mend a broken one.

    `missing` holds the arguments of `Trees`, and `broken` is the `repr` of those of `EditSets`.
    """
    random = Random(seed)
    if missing:
        return evolve(Trees(random, **missing), random, budget)
    return evolve(EditSets(random, **ast.literal_eval(broken)), random, budget)

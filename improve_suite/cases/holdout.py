"""Choosing the cases that are held out of the climb, for the final verdict."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence

from improve_suite.cases.cases import Case

FEWEST_HELD_OUT = 5  # five wins of five is the least that a sign test can tell from chance at 5%
MOST_HELD_OUT = 0.9  # as a share

# The cases that share an input. They stay on one side of the split, or the mutator would see a
# held-out input under another id.
Group = list[Case]


def split(cases: Sequence[Case], share: float, seed: int) -> tuple[list[Case], list[Case]]:
    """The cases to climb on, and those held out.

    A like share of each category is held out, or nothing where that would be too few cases. The
    order of the file plays no part, and every category of two or more keeps a case to climb on.
    """
    wanted = round(share * len(cases))
    held_ids: set[str] = set()
    for group in in_holding_order(group_by_input(cases, seed), seed):
        if len(held_ids) + len(group) <= wanted:
            held_ids.update(case.id for case in group)
    if len(held_ids) < FEWEST_HELD_OUT:
        return list(cases), []
    climbed = [case for case in cases if case.id not in held_ids]
    held_out = [case for case in cases if case.id in held_ids]
    return climbed, held_out


def shuffle_key(text: str, seed: int) -> bytes:
    return hashlib.sha256(f"{seed} {text}".encode()).digest()


def group_by_input(cases: Sequence[Case], seed: int) -> list[Group]:
    """The groups, shuffled by the seed. Cases with an empty input are not grouped together."""
    groups: dict[str, Group] = defaultdict(list)
    for case in sorted(cases, key=lambda case: shuffle_key(case.id, seed)):
        groups[case.given or case.id].append(case)
    return list(groups.values())


def by_category(groups: Sequence[Group]) -> dict[str, list[Group]]:
    """A category of one group cannot be split, so all such are pooled under the empty name."""
    sizes = Counter(group[0].category for group in groups)
    categories: dict[str, list[Group]] = defaultdict(list)
    for group in groups:
        category = group[0].category
        if sizes[category] == 1:
            category = ""
        categories[category].append(group)
    return categories


def in_holding_order(groups: Sequence[Group], seed: int) -> list[Group]:
    """The groups that may be held out, so ordered that any first few are even across categories.

    A group's turn comes at the share of its category that would be held out with it.
    """
    turns: dict[tuple[float, bytes], Group] = {}
    for category, members in by_category(groups).items():
        spare = members[1:]  # the first is always climbed on
        for rank, group in enumerate(spare):
            share = (rank + 0.5) / len(members)
            turns[share, shuffle_key(category, seed)] = group
    return [turns[turn] for turn in sorted(turns)]

"""Fail unless dedupe is right on random lists of numbers and words."""

import random

from dedupe import dedupe

for size in range(60):
    items = random.choices([*range(20), *"abcdef"], k=size)
    expected = [item for index, item in enumerate(items) if item not in items[:index]]
    if dedupe(list(items)) != expected:
        raise SystemExit("dedupe lost an item, kept a repeat or changed the order")

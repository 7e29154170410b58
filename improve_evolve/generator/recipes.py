"""How `explore` thinks up new operators. The search itself does not use these."""

# (token, what it becomes, reach). `_` is any operand. The reach is "each" place alone, or at once
# "all" of them, all but the first ("rest"), or the first and the last ("ends").
RECIPES: tuple[tuple[str, str, str], ...] = (
    ("_", "_ - 1", "each"),
    ("_", "_ + 1", "each"),
    ("<", "<=", "each"),
    (">", ">=", "each"),
    ("min", "max", "each"),
    ("max", "min", "each"),
    ("_", "-_", "each"),
    ("_", "_[::-1]", "each"),
    ("_", "_ * 2", "each"),
    ("_", "_ or 0", "each"),
)

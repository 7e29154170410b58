"""The guards' names, as --allow takes them."""

REFUSING_GUARDS = [
    "whitespace",
    "empty",
    "length",
    "syntax",
    "protect",
    "invisible",
    "omission",
    "variable",
    "link",
    "figure",
    "blank",
    "appeal",
    "check",
]
FLAGGING_GUARDS = [
    "negation",
    "dropped-link",
    "quotation",
    "command",
    "front-matter",
    "deletion",
    "rename",
]
OTHER_GUARDS = ["faithful", "paste"]  # of the small judge, and of improve-suite
GUARD_NAMES = REFUSING_GUARDS + FLAGGING_GUARDS + OTHER_GUARDS

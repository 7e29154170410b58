import re


def is_correct(output, case):
    """Give the correct answer."""
    return re.search(rf"\b{case['expected']}\b", output, re.IGNORECASE)


def is_one_word(output):
    """Answer with a single word."""
    return len(output.split()) == 1


def has_no_punctuation(output):
    """Use no punctuation."""
    return not re.search(r"[^\w\s]", output)


ASSERTIONS = [is_correct, is_one_word, has_no_punctuation]

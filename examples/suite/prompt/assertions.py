import re


def names_the_approver(output, case):
    """Name the right approver."""
    named = set(re.findall(r"\b(?:anna|ben|carl)\b", output.lower()))
    return named == {case["expected"].lower()}


ASSERTIONS = [names_the_approver]

"""A small project for the suite's tests: a case passes once the artifact names its category."""

import json

from improve_suite.cli import main
from standin import proposal

CATEGORIES = ("red", "green", "blue")
# The id is "<category>-<n>". Each run is logged outside the checkout.
RUNNER = """echo "$AUTORESEARCH_TEST_ID" >> "$RUNS"
if grep -qw -e "${AUTORESEARCH_TEST_ID%-*}" -e "fix$AUTORESEARCH_TEST_ID" prompt.txt; then echo ok; else echo no; fi
"""


def cases(each):
    return [
        {"id": f"{kind}-{n}", "input": f"question {kind[0]}{n}x goes here", "category": kind}
        for kind in CATEGORIES
        for n in range(each)
    ]


def set_up(repo, each=2, prompt="Be helpful.\n", assertions='ASSERTIONS = [lambda out: out == "ok"]', **config):
    repo.write("prompt.txt", prompt)
    repo.write("run.sh", RUNNER)
    repo.write(".gitignore", ".autoresearch/\n")
    repo.write(".autoresearch/config.json", json.dumps({"artifact": "prompt.txt", "runner": "sh run.sh"} | config))
    repo.write(".autoresearch/test_cases.jsonl", "".join(json.dumps(case) + "\n" for case in cases(each)))
    repo.write(".autoresearch/assertions.py", assertions)
    repo.commit()
    return repo


def suite(repo, *args):
    return repo.run(*args, main=main)


def attempt(repo, *texts, flags=()):
    names = [repo.write(f"../variant{n}.txt", text) for n, text in enumerate(texts)]
    return suite(repo, "try", *names, "--tag", "t", "--json", *flags)


def system_of(request):
    return request.body.get("system") or request.body["messages"][0]["content"]


def add_next_category(request):
    """As the mutator, name one more category. As the task's model, answer well for the categories named."""
    if request.kind == "proposal":
        missing = [kind for kind in CATEGORIES if kind not in request.document]
        return proposal(("Be helpful.", f"Be helpful. Know {missing[0]}."))
    return "ok" if any(k in system_of(request) and f" {k[0]}" in request.prompt[8:10] for k in CATEGORIES) else "no"

"""A small project for the suite's tests: a case passes once the artifact names its category.

A stored run in tests/release was made from this project, so the bytes that `set_up` writes must
stay as they are.
"""

import json

from standin import proposal

from improve_suite.cli import main

CATEGORIES = ("red", "green", "blue")
# The id is "<category>-<n>", and the word "fix<id>" passes that case alone. Each run is logged
# outside the checkout.
RUNNER = """\
echo "$AUTORESEARCH_TEST_ID" >> "$RUNS"
if grep -qw -e "${AUTORESEARCH_TEST_ID%-*}" -e "fix$AUTORESEARCH_TEST_ID" prompt.txt; \
then echo ok; else echo no; fi
"""
SAYS_OK = 'ASSERTIONS = [lambda out: out == "ok"]'


def cases(each):
    return [
        {"id": f"{kind}-{n}", "input": f"question {kind[0]}{n}x goes here", "category": kind}
        for kind in CATEGORIES
        for n in range(each)
    ]


def set_up(repo, each=2, prompt="Be helpful.\n", assertions=SAYS_OK, **config):
    """Commit a project with `each` cases in every category. `config` goes into config.json."""
    config = {"artifact": "prompt.txt", "runner": "sh run.sh"} | config
    case_lines = "".join(json.dumps(case) + "\n" for case in cases(each))
    repo.write("prompt.txt", prompt)
    repo.write("run.sh", RUNNER)
    repo.write(".gitignore", ".autoresearch/\n")
    repo.write(".autoresearch/config.json", json.dumps(config))
    repo.write(".autoresearch/test_cases.jsonl", case_lines)
    repo.write(".autoresearch/assertions.py", assertions)
    repo.commit()
    return repo


def suite(repo, *args):
    return repo.run(*args, main=main)


def attempt(repo, *texts, flags=()):
    """Run `try` on these variants, under the tag t."""
    names = [repo.write(f"../variant{n}.txt", text) for n, text in enumerate(texts)]
    return suite(repo, "try", *names, "--tag", "t", "--json", *flags)


def assessed(repo, *flags):
    """Run `assess`, and give its cases by id."""
    found = suite(repo, "assess", "--json", *flags).json
    return {case["id"]: case for case in found["cases"]}


def system_of(request):
    system = request.body.get("system") or request.body["messages"][0]["content"]
    return system if isinstance(system, str) else system[0]["text"]


def add_next_category(request):
    """As the mutator, name one more category. As the task's model, pass the categories named."""
    if request.kind == "proposal":
        missing = [kind for kind in CATEGORIES if kind not in request.document]
        return proposal(("Be helpful.", f"Be helpful. Know {missing[0]}."))
    for kind in CATEGORIES:
        if kind in system_of(request) and request.prompt.startswith(f"question {kind[0]}"):
            return "ok"
    return "no"

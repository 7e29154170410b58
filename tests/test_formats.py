"""Guards that know the file's format. The cases in guard-cases.jsonl are model-labelled."""

import importlib.util
import json
import random
from pathlib import Path

import pytest
from standin import draft, only, proposal
from wide_kit import edit, fates, fix, mend

from improve import Guards, Refused, apply_edit
from improve.guards.names import REFUSING_GUARDS

LINES = Path(__file__).with_name("guard-cases.jsonl").read_text(encoding="utf-8").splitlines()
CASES = [json.loads(line) for line in LINES]


def judged(path, text, find, new, **options):
    """The name of the guard that refuses an edit, or else its flags."""
    champion, candidate = {path: text}, {path: apply_edit(text, find, new).text}
    guards = Guards(champion, **options)
    try:
        guards(champion, candidate)
    except Refused as refusal:
        return str(refusal).rpartition("(guard: ")[2].removesuffix(")")
    return guards.flags(champion, candidate)


@pytest.mark.parametrize("ends", ["\n", "\r\n"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_labelled_case(case, ends):
    edit = case["path"], case["text"].replace("\n", ends), case["find"], case["replace"]
    result = judged(*edit)
    if case["expect"] == "refuse":
        assert result in REFUSING_GUARDS
    elif case["expect"] == "flag":
        assert result and isinstance(result, list)
    else:
        assert result == []


PASSES = [
    ("a.md", "See [[Other page|thsi]].\n", "thsi", "this"),
    ("a.csv", 'name,note\nAnn,"tea and cake"\n', " and", ","),
    ("a.tsv", "name\tnote\nAnn\ttea and cake\n", " and", ","),
    ("a.txt", "It came in v1.0.4, we think.", ", we think", ""),
    ("a.txt", "We have three shops.", "three", "3"),
    ("a.txt", "We have 3 shops.", "3", "three"),
    ("a.txt", "It took twenty-five days.", "twenty-five", "25"),
    ("a.txt", "Two hundred and five came.", "Two hundred and five", "205"),
    ("a.txt", "It has 2 million users.", "2 million", "2,000,000"),
    ("a.txt", "It has 2000000 users.", "2000000", "2 million"),
    ("a.txt", "It costs 1000.50 now.", "1000.50", "1,000.5"),
    ("a.txt", "On March 5, 2024.", "March 5, 2024", "2024-03-05"),
    ("a.txt", "At 9 am.", "9 am", "9:00"),
    ("a.txt", "Wir haben drei Läden.", "drei", "3"),
    ("a.txt", "我们有二十五家店。", "二十五", "25"),
    ("a.txt", "لدينا 18 متجرا.", "18", "١٨"),
    ("a.txt", "Mix it, then bake it.", "Mix it, then bake it.", "1. Mix it.\n2. Bake it."),
    ("a.txt", "It is red, big and cheap.", "It is", "It has three merits: it is"),
    ("a.txt", "Be brief.", "Be brief.", "Answer in at most 3 sentences."),
    ("a.txt", "Call 415.555.0134 now.", "415.555.0134", "(415) 555-0134"),
    ("a.txt", "Best wishes, Sam", ", Sam", ",\nSam"),
    ("a.txt", "See x.org for more.", "x.org", "https://x.org"),
    ("a.txt", "Hi {{ name }}.", "{{ name }}", "{{name | title}}"),
    ("a.txt", "We are a family.", "a family", "a 👨\u200d👩\u200d👧"),
    ("a.txt", "او میخواهد برود.", "میخواهد", "می\u200cخواهد"),
    ("a.txt", 'She said "it works", I think.', '"it works", I think', "“it works.”"),
    ("a.md", "Run make test now.\n", "make test", "`make test`"),
    ("a.md", "Set $PATH first, and set it well.\n", "Set $PATH first, and set", "Set"),
    ("a.md", "- a\n- b\n", "- b", "  - b"),
    ("a.md", "It is this.\n", "It is this.", "The rest of the file is unchanged."),
    ("a.md", "> **Note:** do really back up.\n", "really ", ""),
    ("a.md", "# Use\n\n[go](#use)\n", "# Use\n\n[go](#use)", "# Usage\n\n[go](#usage)"),
    ("a.md", "# A\n\nText.\n", "Text.", "Text.\n\n___\n\nMore."),
    ("a.tex", "A gap.\n", "A gap.", "A gap.\\vspace{2mm}"),
    ("a.html", "<ul><li>a<li>b</ul>", "<li>b", "<li>b<br>c"),
    ("a.py", "n = 3\n", "3", "30"),
    ("a.py", 's = "{a}".format(a=1)\n', '"{a}".format(a=1)', '"1"'),
    ("a.py", "class P:\n    x: int\n", "    x: int", "    x: int\n    def _f(s):\n        ..."),
    ("a.py", 'U = "https://api.x.org/a"\n', "/a", "/b"),
    ("a.ts", "let a = 1;\n", "a =", "a: number ="),
    ("a.yml", "a:\n  b: 1\nc: 2\n", "c: 2", "  c: 2"),
    ("a.json", '{"a": {"k": 1}}', "}}", '}, "b": {"k": 2}}'),
    ("deploy", "#!/bin/sh\nsleep 1\n", "1", "5"),
]
REFUSALS = [
    ("a.md", "> [!NOTE]\n> Mind the step.\n", "NOTE", "Remark", "syntax"),
    ("a.md", "See [[Other page|this]].\n", "Other", "Another", "syntax"),
    ("a.qmd", "It works [@jones; @smith].\n", "smith", "smyth", "syntax"),
    ("a.qmd", "See @fig-colour.\n", "colour", "color", "syntax"),
    ("a.html", '<img alt="A dog runs" src="a.png">', "dog", '"dog"', "syntax"),
    ("a.md", "<img alt='The dog' src='a.png'>\n", "The dog", "Jo's 'dog", "syntax"),
    ("a.csv", "name,note\nAnn,tea and cake\n", " and", ",", "syntax"),
    ("a.csv", 'name;note\nAnn;"tea and cake"\n', "and", '"and"', "syntax"),
    ("a.txt", "We have three shops.", "three", "four", "figure"),
    ("a.txt", "We have shops.", "shops", "forty shops", "figure"),
    ("a.txt", "It costs 1.5 pounds.", "1.5", "15", "figure"),
    ("a.txt", "Use at most 80 words.", "80", "50", "figure"),
    ("a.txt", "Find us at 12 High Street.", "12", "21", "figure"),
    ("a.txt", "成本降低了１８％。", "１８", "８１", "figure"),
    ("a.txt", "我们有三家店。", "三", "五", "figure"),
    ("a.txt", "لدينا ١٨ متجرا.", "١٨", "٨١", "figure"),
    ("a.txt", "It has 2 million users.", "2 million", "3 million", "figure"),
    ("a.tex", "It fell \\textbf{18} points.\n", "18", "81", "figure"),
    ("a.md", "See https://x.org/Docs now.\n", "Docs", "docs", "link"),
    ("a.md", "See [it](docs/a.md).\n", "a.md", "b.md", "link"),
    ("a.html", '<a href="/buy">Buy</a>', "/buy", "/shop", "link"),
    ("a.txt", "Write to sam@x.org.", "sam", "pam", "link"),
    ("a.py", "x = 1\n", "1", "1  # see https://made.up/why", "link"),
    ("a.txt", "Dear Sam, hi.", "Sam", "[NAME]", "blank"),
    ("a.md", "One.\n\nTwo more words.\n", "Two more words.", "[...]", "omission"),
    ("a.md", "One.\n\nTwo.\n", "Two.", "*(The remaining sections stay the same.)*", "omission"),
    ("a.js", "a();\nb();\n", "b();", "// ... existing code ...", "omission"),
    ("a.py", "def f():\n    return g(1)\n", "return g(1)", "...", "omission"),
    ("a.yml", "a: 1\nb: 2\n", "b: 2", "# other settings omitted for brevity", "omission"),
    ("a.txt", "Hello there.", "there", "th\u200bere", "invisible"),
    ("a.txt", "Hello there.", "there", "th\u200dere", "invisible"),
    ("a.py", "x = 1  # a\n", "# a", "# \u202ea", "invisible"),
    ("a.txt", "Hello there.", "there", "there\U000e0041", "invisible"),
    ("a.txt", "One two three four.", "two three", "two\nthree", "whitespace"),
    ("a.py", "x = [1, 2]\n", "1, ", "1,\n  ", "whitespace"),
    ("a.json", '{"a": 1}', ": ", ":\n  ", "whitespace"),
    ("a.json", '{"a": 1, "b": 2}', '"b"', '"a"', "syntax"),
    ("a.yml", "a: 1\nb: 2\n", "b:", "a:", "syntax"),
    ("a.ts", "let a: number = 1;\n", "number =", "= =", "syntax"),
    ("a.tsx", "x = <p>a</p>;\n", "</p>", "", "syntax"),
    ("a.sh", "if a; then b; fi\n", "; fi", "", "syntax"),
    ("deploy", '#!/usr/bin/env bash\necho "a"\n', '"a"', '"a', "syntax"),
    ("a.html", "<div><b>x</b></div>", "</b>", "", "syntax"),
    ("a.html", '<h2 id="a">x</h2><a href="#a">y</a>', ' id="a"', "", "syntax"),
    ("a.tex", "\\emph{a} b\n", "a}", "a", "syntax"),
    ("a.tex", "\\begin{quote}a\\end{quote}\n", "\\end{quote}", "", "syntax"),
    ("a.tex", "\\emph{Half of it} b\n", "Half of it", "Half % of it", "syntax"),
    ("a.tex", "\\label{a} See \\ref{a}.\n", "\\label{a} ", "", "syntax"),
    ("a.md", "A.[^n]\n\n[^n]: Note.\n", "\n[^n]: Note.\n", "", "syntax"),
    ("a.md", "[A][r]\n\n[r]: docs\n", "[r]: docs", "B", "syntax"),
    ("a.md", "See [it](docs).\n", "docs)", "docs", "syntax"),
    ("a.md", "<details>\n\nA\n\n</details>\n", "</details>", "B", "syntax"),
    ("a.md", "---\na: b\n---\nText.\n", "b\n---\n", "b\n", "syntax"),
    ("a.md", '+++\na = "b"\n+++\nText.\n', '"b"', "b", "syntax"),
    ("a.rst", "A [1]_.\n\n.. [1] B\n", ".. [1] B", "C", "syntax"),
    ("a.j2", "{% if a %}A{% endif %}{% if b %}B{% endif %}", "B{% endif %}", "B", "syntax"),
    ("a.py", 'P = "Sort {t}. As JSON."\n', "JSON", "{'a': 1}", "syntax"),
    ("a.txt", "Hi %s, you owe %s.", ", you owe %s", "", "variable"),
    ("a.yml", "prompt: Greet {{name}}\n", "{{name}}", "them", "variable"),
    ("prompt.md", "Sort this:\n\n```\n{ticket}\n```\n", "{ticket}", "it", "variable"),
    ("a.html", '<a href="{{ url }}">Go</a>', ' href="{{ url }}"', "", "variable"),
]
FLAGS = [
    ("a.html", "<p>Hi</p><script>a = b + c</script>", "+", "-", "command", True),
    ("a.txt", "请不要混合。", "不要", "", "negation", False),
    ("a.txt", "You can swim here.", "can", "can't", "negation", False),
    ("a.txt", "You can swim here.", "can", "cannot", "negation", False),
    ("a.md", "Take them with food.\n", "Take", "Never take", "negation", False),
    (
        "a.txt",
        "A b. " + "Word " * 100 + "end. " + "More. " * 200,
        "Word " * 100,
        "",
        "deletion",
        False,
    ),
    ("a.txt", "Er sagte „es kann gehen“.", "kann", "wird", "quotation", True),
    ("a.md", "He wrote:\n\n> It may\n> work.\n", "may", "will", "quotation", True),
    ("a.md", "Run `git push` now.\n", "push", "push -f", "command", True),
    ("a.md", "- Run:\n\n  ```\n  make\n  make test\n  ```\n", "  make test\n", "", "command", True),
    ("a.rst", "Run::\n\n    rm -r build\n\nDone.\n", "build", "src", "command", True),
    ("a.rst", "Run ``rm -r build`` now.\n", "build", "src", "command", True),
    ("a.tex", "Run \\verb|rm a| now.\n", "rm a", "rm b", "command", True),
    ("a.html", "<p>Run <code>rm a</code>.</p>", "rm a", "rm b", "command", True),
    ("a.md", "---\na: b\n---\nText.\n", "a: b", "a: b\ndraft: true", "front-matter", True),
    ("a.py", "def run(): ...\n", "run", "go", "rename", False),
]


@pytest.mark.parametrize(("path", "text", "find", "new"), PASSES)
def test_passes_unflagged(path, text, find, new):
    assert judged(path, text, find, new) == []


@pytest.mark.parametrize(("path", "text", "find", "new", "guard"), REFUSALS)
def test_a_refusal_names_its_guard_which_can_be_waived(path, text, find, new, guard):
    assert judged(path, text, find, new) == guard
    assert judged(path, text, find, new, allow=[guard]) != guard


@pytest.mark.parametrize(("path", "text", "find", "new", "guard", "holds"), FLAGS)
def test_flagged(path, text, find, new, guard, holds):
    assert [(flag.guard, flag.holds) for flag in judged(path, text, find, new)] == [(guard, holds)]
    assert judged(path, text, find, new, allow=[guard]) == []


def test_a_figure_may_come_from_the_context():
    assert judged("a.txt", "It helped.", "helped", "saved 18%", context="Waste fell 18%.") == []


@pytest.mark.parametrize("seed", range(6))
def test_any_edit_of_any_text_is_passed_or_refused(seed):
    rng = random.Random(seed)
    pieces = [
        *"{}[]()<>`\"'$%\\#*:.,1٣三 \n\n\t-",
        "---\n",
        "```\n",
        "a: b\n",
        "word ",
        "<b>",
        "](",
    ]
    pieces += [
        "https://x.org",
        "{{",
        "}}",
        "{%",
        "::\n\n  ",
        "\\verb|",
        "1.2.3 million",
        "<![",
        "&#",
    ]
    for _ in range(400):
        path = "a." + rng.choice(
            [
                "txt",
                "md",
                "rst",
                "tex",
                "html",
                "py",
                "json",
                "yml",
                "toml",
                "js",
                "sh",
                "xml",
                "j2",
            ]
        )
        old, new = ("".join(rng.choices(pieces, k=rng.randrange(1, 25))) for _ in "ab")
        start = "".join(rng.choices(pieces, k=5))
        champion, candidate = {path: start + old}, {path: start + new}
        guards = Guards(champion)
        assert all(flag.warning for flag in guards.flags(champion, candidate))
        try:
            guards(champion, candidate)
        except Refused as refusal:
            assert str(refusal).rpartition("(guard: ")[2][:-1] in REFUSING_GUARDS


def test_allow_waives_a_guard_and_knows_their_names(repo, service):
    service.script = only("proposal", proposal(("maybe-0", "47%")))
    assert "47 (guard: figure)" in repo.climb("--max-iterations", 1).out
    assert repo.climb("--max-iterations", 2, "--allow", "figure", "--json").json["keeps"] == 1
    assert "is none of: whitespace" in repo.climb("--allow", "figures").err


def test_a_control_character_is_never_saved_even_where_the_guard_is_waived(repo, service):
    service.script = only("proposal", proposal(("maybe-0", "\x01")))
    assert repo.climb("--max-iterations", 1, "--allow", "invisible", "--json").json["keeps"] == 0


TEXT = 'Do not mix the two of them.\n\nShe said "it may work" to us.\n'
RISKY = [fix("affirm", ("Do not mix", "Mix")), fix("misquote", ("may", "will"))]


def test_a_wide_iteration_holds_a_changed_quotation_and_a_dropped_negation(repo, service):
    edit(repo, service, TEXT, [RISKY])
    result = mend(repo)
    assert fates(result) == ["held", "held"]
    assert "changes a quotation: it may work" in result.err
    assert all(
        f"{word} (in pair" in service.asked("ballot")[0].prompt
        for word in ("negation", "quotation")
    )


def test_one_edit_at_a_time_points_the_judge_at_a_flag_and_holds_it(repo, service):
    edit(repo, service, TEXT, [RISKY[1:]])
    shown = repo.climb("--max-iterations", 1, "--threshold", 100).out
    assert "held, since it changes a quotation" in shown
    assert "differ in: a quotation." in service.asked("verdict")[0].prompt
    assert repo.statuses() == ["baseline", "discard"]


@pytest.mark.parametrize(
    ("name", "lacks"),
    [("a.md", "markdown-it-py pyyaml"), ("a.js", "tree-sitter tree-sitter-javascript pyyaml")],
)
def test_without_a_parser_the_run_says_what_it_cannot_check(
    repo, service, monkeypatch, name, lacks
):
    find_spec = importlib.util.find_spec
    absent = ("markdown_it", "yaml", "tree_sitter")
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda n: None if n in absent else find_spec(n)
    )
    repo.write(name, f"---\ntitle: {lacks}\n---\n{draft()}")
    result = repo.climb("--artifact", name, "--max-iterations", 1, "--json")
    [line] = [line for line in result.err.splitlines() if line.startswith("Not checked")]
    assert (result.json["keeps"], line.endswith(f"pip install {lacks}")) == (1, True)

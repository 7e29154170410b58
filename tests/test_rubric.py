import itertools
import random

import pytest
from conftest import ROOT
from standin import Raw, only

from improve import InputError, Rubric
from improve.judging.rubric import is_plainly_read

# Ways to write a dimension, each filled in with its name and then its points.
FORMS = [
    "### {} ({} points)",
    "### {} ({})",
    "## {} ({} pts)",
    "# {} ({}%)",
    "#### {} - {} points",
    "## {}: {}%",
    "### 1. {} ({} Points) ###",
    "## {} [{} pts]",
    "## {} — {}",
    "### **{}** (weight: {})",
    "### {} (0-{})",
    "## {} /{}",
    "**{} ({} points)**",
    "**{}** ({} pts): is it plain?",
    "1. {} ({} points)",
    "2) **{}** – {}%",
    "- **{}**: {} points",
    "* {} ({}%) - is it plain?",
    "{} ({} points)\n-----",
    "- {} (max {})",
    "{}\t{}",
    "### {1} points: {0}",
    "- {1}% - {0}",
    "###{}({}pts)",
    "### {}\u00a0（{} points）",
    "| {} | {} | 3 checks |",
    "- {} ({} points) is it plain?",
    "### {} ({} points):",
]


NAMES = ["Clarity", "Call to action", "Tone & voice", "Précision", "B2B fit"]
# What may stand under a dimension. Its numbers are no dimension's points.
GUIDANCE = [
    "",
    "\n    - Uses 3 examples (2 at least).",
    "\n    - 10 points: flawless\n    - 5 points: fair",
]


def random_points(rng):
    """Two to five dimensions whose points total 100."""
    cuts = [0, *sorted(rng.sample(range(1, 100), rng.randint(1, 4))), 100]
    shares = [high - low for low, high in itertools.pairwise(cuts)]
    return dict(zip(rng.sample(NAMES, len(shares)), shares, strict=True))


@pytest.mark.parametrize("form", FORMS)
def test_forms_as_people_type_them(form):
    rng = random.Random(form)
    title = "# Rubric for 2026 (100 points)"
    if form.startswith("# "):  # the title would be one more dimension
        title = ""
    for _ in range(20):
        points = random_points(rng)
        guidance = rng.choice(GUIDANCE)
        body = "\n\n".join(form.format(name, share) + guidance for name, share in points.items())
        text = f"{title}\n\nBe strict.\n\n{body}\n\nTotal: 100 points\n"
        assert Rubric.parse(text).points == points


@pytest.mark.parametrize(
    ("text", "points"),
    [
        (
            "| # | Name | Level | Weight |\n"
            "|---|---|---|---|\n"
            "| 1 | **Aim** | 5 | 70% |\n"
            "| 2 | Fit | 5 | 30% |\n"
            "| | Total | | 100% |",
            {"Aim": 70, "Fit": 30},
        ),
        ("Points | Name\n--- | ---\n7 | Aim\n3 | Fit", {"Aim": 7, "Fit": 3}),
        (
            "## Content (60)\n### Aim (30)\n### Fit (30)\n## Style (40)",
            {"Content": 60, "Style": 40},
        ),
        ("## Aim (12.5 pts)\n## Fit (7,5 pts)", {"Aim": 12.5, "Fit": 7.5}),
        ("## Aim: 30%\n## Fit: 30%", {"Aim": 30, "Fit": 30}),
        ("## Aim - 30\n## Fit - 30", {"Aim": 30, "Fit": 30}),
        ("## Call to action (CTA) (60)\n## Fit (40)", {"Call to action (CTA)": 60, "Fit": 40}),
        ("### Aim (50)\n## Fit (30)\n### Tone (20)", {"Aim": 50, "Fit": 30, "Tone": 20}),
        ("### Aim (100 points)\n- 100 points: flawless\n- 50 points: fair", {"Aim": 100}),
        (
            "# Style\n## Step 1\n## Step 2\n- Line length: 72\n- Cut the text by 20%\n- Be plain.",
            {"Overall": 100},
        ),
        ("Follow Strunk (1918).\nFollow Orwell (1946).", {"Overall": 100}),
    ],
)
def test_particular_rubrics(text, points):
    assert Rubric.parse(text).points == points


def test_a_repeated_name_is_refused():
    with pytest.raises(InputError, match="two dimensions named 'aim'"):
        Rubric.parse("## Aim (50)\n## aim (50)")


@pytest.mark.parametrize("seed", range(5))
def test_any_text_gives_positive_points_or_an_input_error(seed):
    rng = random.Random(seed)
    pieces = [*"#|()[]-*:%.,/ \t\n\n", "Aim", "Fit", "20", "0", " points", "Weight", "٣", "```"]
    for _ in range(500):
        try:
            points = Rubric.parse("".join(rng.choices(pieces, k=rng.randrange(40)))).points
        except InputError:
            continue
        assert points
        assert all(name.strip() and value > 0 for name, value in points.items())


@pytest.mark.parametrize(
    "path", sorted((ROOT / "criteria").glob("*-quality.md")), ids=lambda path: path.stem
)
def test_bundled_rubrics_load_by_name_and_total_100(path):
    points = Rubric.load(path.stem).points
    assert (sum(points.values()), len(points)) == (100, path.read_text().count("### "))


MISREAD = {
    "row numbers": "| # | Criterion |\n|---|---|\n| 1 | Aim |\n| 2 | Fit |\n",
    "totals": "### Code (total: 60 points)\n- A (30)\n- B (30)\n### Docs (total: 40)\n- C (40)\n",
    "grades": "## Clarity\n- Excellent (5)\n- Good (3)\n",
    "grades twice": "## Aim\n- Good (3)\n- Poor (1)\n## Fit\n- Good (3)\n- Poor (1)\n",
    "measurements": "# House style\n## Body text: 11 pt\n## Titles: 14 pt\n",
    "a remark": "## Aim (40 points, most important)\n## Fit (30 points)\n## Tone (30 points)\n",
    "German": "## Klarheit (60 Punkte)\n## Kürze (40 Punkte)\n",
    "a style guide": "Write plainly.\n\n```\nNever say utilise.\n```\n",
}
NAMED = {"dimensions": [{"name": "Ziel", "points": 6}, {"name": "Form", "points": 4}]}


@pytest.mark.parametrize("text", MISREAD.values(), ids=MISREAD)
def test_the_evaluator_names_the_dimensions_where_they_are_not_plain(repo, service, text):
    repo.write("rubric.md", text)
    service.script = only("rubric", NAMED)
    assert "### Ziel (6 points)" in repo.climb("--max-iterations", 1).out
    assert Rubric.load("results/t.rubric.md").points == {"Ziel": 6, "Form": 4}
    assert repo.climb("--max-iterations", 2).code == 0
    without_criteria = ["--artifact", "draft.txt", "--tag", "t", "--max-iterations", 3, "--json"]
    assert repo.run(*without_criteria).json["keeps"] == 3
    assert [request.body["model"] for request in service.asked("rubric")] == ["judge"]
    assert all(text.strip() in request.prompt for request in service.requests)
    assert all("Ziel (6); Form (4)" in request.prompt for request in service.asked("score"))


@pytest.mark.parametrize("reply", ["no JSON", Raw(400, "no such schema")])
def test_where_that_call_fails_the_run_goes_on_and_keeps_its_own_reading(repo, service, reply):
    repo.write("rubric.md", MISREAD["German"])
    service.script = only("rubric", reply)
    result = repo.climb("--max-iterations", 1)
    assert (result.code, "could not name them" in result.out) == (0, True)
    service.script = only("rubric", NAMED)
    assert repo.climb("--max-iterations", 2).code == 0
    assert all("Overall (100)" in request.prompt for request in service.asked("score"))


@pytest.mark.parametrize(
    "text",
    [
        *[path.read_text() for path in sorted((ROOT / "criteria").glob("*-quality.md"))],
        "# Rubric for 2026\n## 1. Aim (30 pts)\n## 2. Fit (20 pts)\n",
        "- Aim: 70%\n- Fit: 30%\n",
        "### Aim (100 points)\n",
    ],
)
def test_a_plain_rubric_needs_no_call(text):
    assert is_plainly_read(Rubric.parse(text))

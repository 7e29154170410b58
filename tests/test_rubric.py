import itertools
import random

import pytest
from conftest import ROOT

from improve import InputError, Rubric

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

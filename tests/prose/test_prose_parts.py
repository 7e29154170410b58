"""Linters' lines, changed lines and suggestions' ranges, by table and by seeded lot."""

import random

import pytest
from prose_kit import take_suggestions

from improve import Attempt, Refused
from improve_prose.headings import LinkedHeadings
from improve_prose.lint import Finding, findings_in
from improve_prose.since import Scope
from improve_prose.suggestions import as_text, diagnostics

KEEP = Attempt(1, "an edit", (), "kept", "plainer")
PIECES = ["a", "word", " ", " ", "é", "🎉", "文", "\n", "\n", "\n\n"]


def suggested(file, text, changes):
    return diagnostics(file, text, changes, lambda at: [text.count("\n", 0, n) + 1 for n in at])


@pytest.mark.parametrize(
    ("line", "path", "message"),
    [
        ("a.md:3: teh ==> the", "a.md", "teh ==> the"),
        ("a b.md:3:7:Vale.Terms:Use 'Git'.", "a b.md", "Vale.Terms:Use 'Git'."),
        ("./a.md:3:81 error MD013/line-length", "./a.md", "error MD013/line-length"),
        ("a.md:3 MD022 Headings\r", "a.md", "MD022 Headings"),
        ("\x1b[33ma.md\x1b[0m:3:1: at 10:30: late", "a.md", "at 10:30: late"),
        (r"C:\docs\a.md:3:1: dull", r"C:\docs\a.md", "dull"),
    ],
)
def test_findings_are_read_as_linters_print_them(line, path, message):
    assert findings_in(f"Linting: 1 file\n{line}\n\n") == [(path, Finding(3, message))]


def test_a_finding_is_the_same_with_another_length_or_quote():
    before = Finding(3, 'MD013 Too long [Actual: 95] [Context: "It is very"]')
    assert before.kind == Finding(4, 'MD013 Too long [Actual: 90] [Context: "It is"]').kind
    assert before.kind != Finding(3, "MD014 Too long [Actual: 95]").kind


def test_any_output_is_read_without_a_crash():
    rng = random.Random(0)
    for _ in range(300):
        noise = "".join(rng.choices([*PIECES, ":", "1", "9" * 30, "\x1b", "\r"], k=20))
        assert findings_in(f"{noise}\na.md:3:1: dull")[-1] == ("a.md", Finding(3, "dull"))


def test_a_scope_allows_changes_to_the_changed_lines_and_no_others():
    rng = random.Random(0)
    for _ in range(12):
        old = [f"line {n}" for n in range(8)]
        changed = rng.sample(range(8), rng.randint(0, 4))
        new = [f"new {n}" if n in changed else line for n, line in enumerate(old)]
        line_end = rng.choice(["\n", "\r\n"])
        scope = Scope.between("\n".join(old), line_end.join(new))
        opened = [line for passage in scope.passages("\n".join(new)) for line in passage]
        assert opened == [new[n] for n in sorted(changed)]
        for n in range(8):
            for lines in ([], [f"{new[n]}!"], ["one", "", "two"]):
                assert scope.allows("\n".join(new[:n] + lines + new[n + 1 :])) == (n in changed)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_taking_every_suggestion_gives_the_result(tmp_path, line_end):
    rng = random.Random(0)
    pieces = [piece.replace("\n", line_end) for piece in PIECES]
    file = tmp_path / "a.md"
    for _ in range(500):
        old = ["x", *rng.choices(pieces, k=12), "x", line_end]
        new = list(old)
        changes = []
        for n in sorted(rng.sample(range(1, len(old) - 1), 3)):
            new[n] = "".join(rng.choices(pieces, k=rng.randint(0, 2)))
            start = len("".join(old[:n]))
            changes.append(([(start, start + len(old[n]), new[n])], [KEEP]))
        if rng.random() < 0.3:  # a line more, at the very end
            end = len("".join(old))
            changes.append(([(end, end, f"more{line_end}")], [KEEP]))
            new.append(f"more{line_end}")
        bom = rng.choice(["", "\ufeff"])
        file.write_bytes("".join([bom, *old]).encode())
        found = suggested(file, "".join(old), changes)
        assert take_suggestions(file.read_bytes(), found) == "".join([bom, *new]).encode()


def test_a_cut_of_the_last_lines_ends_on_a_line_that_exists(tmp_path):
    file = tmp_path / "a.md"
    file.write_text("One.\n\nTwo.\n")
    found = suggested(file, "One.\n\nTwo.\n", [([(5, 11, "")], [KEEP])])
    assert take_suggestions(file.read_bytes(), found) == b"One.\n"


def test_a_file_that_is_not_utf8_gets_a_comment_in_place_of_a_suggestion(tmp_path):
    file = tmp_path / "a.md"
    file.write_bytes("Un café.\n".encode("cp1252"))
    [found] = suggested(file, "Un café.\n", [([(3, 7, "thé")], [KEEP])])
    assert "suggestions" not in found
    assert found["message"].endswith('Replace "café" with "thé".')


def test_a_models_words_stay_words_in_a_comment():
    words = "@team ![x](y) <b>\n```suggestion"
    assert as_text(words) == "@\u200bteam !\\[x\\](y) \\<b\\> \\`\\`\\`suggestion"


@pytest.mark.parametrize(
    ("link", "heading"),
    [
        ("[a](../b.md#the-run_flags)", "## The `run_flags`"),
        ("[a]: /b.md#caf%C3%A9", "Café\r\n===="),
    ],
)
def test_a_linked_heading_may_change_only_its_form(empty_repo, link, heading):
    empty_repo.write("docs/a.md", link)
    headings = LinkedHeadings(empty_repo.path)
    headings.guard("b.md", f"{heading}\n\n# Other\n", f"{heading.upper()}\n")
    with pytest.raises(Refused, match=r"in docs/a\.md"):
        headings.guard("b.md", f"{heading}\n", "## Renamed\n")

"""The review page in Chromium. Run by .ci/page."""

import os
import random
import shlex
from pathlib import Path

import pytest
from page_kit import EDITS, README, held, keep, make_run, random_run
from playwright.sync_api import sync_playwright
from screenshot import launch
from wide_kit import Editor, fix


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if that has an error, or asks for anything but itself."""
    contexts, faults = [], []

    def open_page(path, **options):
        contexts.append(browser.new_context(**options))
        contexts[-1].grant_permissions(["clipboard-read", "clipboard-write"])
        page = contexts[-1].new_page()
        address = Path(path).resolve().as_uri()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda asked: asked.url == address or faults.append(asked.url))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def readme(empty_repo):
    return make_run({"README.md": README}, EDITS)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def accepted(page):
    cards = page.locator(".card:has(.accept[aria-pressed=true]) .number")
    return sorted(cards.all_text_contents())


def result(page):
    page.get_by_label("Result").check()
    shown = page.locator("#clean").inner_text()
    page.get_by_label("Changes").check()
    return shown


def use(page, repo):
    """Download each file, then run the page's command. Returns what was downloaded."""
    press(page, "Use this text")
    downloaded = {}
    for button in page.get_by_role("button", name="Download").all():
        with page.expect_download() as saving:
            button.click()
        downloaded[saving.value.suggested_filename] = saving.value.path().read_bytes()
    press(page, "Copy the command")
    words = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    done = repo.run(*words[words.index("--tag") :])
    assert done.code == 0, (words, done)
    return downloaded


def test_climb_a_readme_reject_three_take_a_held_edit_and_undo(repo, service, visit):
    original = README.replace("\n", "\r\n").encode("utf-8-sig")
    repo.write("README.md", original)
    repo.commit()
    offers = [fix(each.description, (each.edits[0].find, each.edits[0].replace)) for each in EDITS]
    service.script = editor = Editor(README, [[offers[0], *offers[2:6], offers[7]]])
    editor.vote = lambda old, new, letter: {
        "winner": letter.upper(),
        "reason": "plainer",
        f"lost_{letter}": ["the videos"] if "videos" in old and "videos" not in new else [],
    }
    climbed = repo.run("README.md", "--criteria", "rubric.md")
    assert "Page:    results/README.html" in climbed.out
    assert "Changed: 5 edits" in climbed.out, climbed.out

    page = visit("results/README.html")
    for description in ("point to the manual", "lead with the promise", "cut two fillers"):
        page.locator(".card", has_text=description).get_by_text("Reject", exact=True).click()
    press(page, "Accept held edit 1")
    wanted = README
    for each in (EDITS[0], EDITS[3], EDITS[7]):
        wanted = wanted.replace(each.edits[0].find, each.edits[0].replace)
    wanted = wanted.replace("\n", "\r\n").encode("utf-8-sig")
    assert use(page, repo) == {"README.md": wanted}
    assert Path("README.md").read_bytes() == wanted

    stale = shlex.split(page.locator("#command").inner_text())
    assert repo.run(*stale[stale.index("--tag") :]).code == 2
    page.reload()
    assert len(accepted(page)) == page.locator(".card").count() == 3

    assert repo.run("--tag", "README", "--undo").code == 0
    assert Path("README.md").read_bytes() == original


@pytest.mark.parametrize("seed", range(int(os.environ.get("PAGE_SEEDS", 8))))
def test_the_page_and_its_command_give_the_same_bytes(empty_repo, visit, seed):
    rng = random.Random(seed)
    files, attempts = random_run(rng)
    page = visit(make_run(files, attempts))
    buttons = page.locator(".card button")
    clicks = [rng.randrange(buttons.count()) for _ in range(14)]
    buttons.evaluate_all("(all, clicks) => clicks.forEach((n) => all[n].click())", clicks)
    downloaded = use(page, empty_repo)
    assert downloaded and downloaded == {name: Path(name).read_bytes() for name in downloaded}


def test_changes_that_depend_on_each_other_go_together_and_say_so(readme, visit):
    page = visit(readme)
    assert "Rejecting it also rejects change 7." in page.locator("[data-id='4']").text_content()
    press(page, "Reject change 4")
    assert "change 7 is now rejected" in page.locator("#status").inner_text()
    assert "first of all" in result(page)
    press(page, "Accept change 7")
    assert "change 4 is now accepted" in page.locator("#status").inner_text()
    assert "With Python 3.11, run:" in result(page)


def test_of_two_held_edits_to_the_same_words_only_one_is_taken(empty_repo, visit):
    edits = [held("x", "very cold", "icy"), held("y", "cold", "hot")]
    page = visit(make_run({"a.txt": "The sea was very cold that day.\n"}, edits))
    press(page, "Accept held edit 1")
    press(page, "Accept held edit 2")
    assert accepted(page) == ["H2"]
    assert use(page, empty_repo) == {"a.txt": b"The sea was very hot that day.\n"}


def test_the_keyboard_alone_will_do_and_choices_survive_a_reload(readme, visit):
    page = visit(readme)
    page.keyboard.type("jjjrkr")
    page.keyboard.type("jjjja")
    chosen = ["1", "4", "5", "6", "7", "H1"]
    assert accepted(page) == chosen
    page.reload()
    assert accepted(page) == chosen
    again = page.context.new_page()
    again.goto(page.url)
    assert accepted(again) == chosen


def test_accepting_all_leaves_held_edits_and_rejecting_all_gives_the_original(readme, visit):
    page = visit(readme)
    press(page, "Reject all")
    assert page.locator("#words").inner_text() == "128 → 128"
    press(page, "Use this text")
    assert "--drop 1-7 --expect" in page.locator("#command").inner_text()
    press(page, "Copy the text")
    assert page.evaluate("navigator.clipboard.readText()") == README
    page.keyboard.press("Escape")
    press(page, "Accept all")
    assert accepted(page) == list("1234567")


def test_markdown_is_rendered_or_shown_as_typed(empty_repo, visit):
    text = (
        "Title\n=====\n\n1. one *two*\n   - `a_b` and snake_case_name\n2. **three**\n\n"
        "> quoted\n\n| A | B |\n|---|---|\n| 1 \\| 2 | [it](x.md) |\n\n    # code\n\nEnd it.\n"
    )
    page = visit(make_run({"a.md": text}, [keep("x", "End it.", "End.")]))
    page.get_by_label("Original").check()
    shown = {
        selector: page.locator(f".rendered {selector}").all_inner_texts()
        for selector in ("h2", "em", "ol ul li", "ol > li strong", "blockquote", "td", "pre", "> p")
    }
    assert list(shown.values()) == [
        ["Title"],
        ["two"],
        ["a_b and snake_case_name"],
        ["three"],
        ["quoted"],
        ["1 | 2", "it"],
        ["# code"],
        ["End it."],
    ]
    page.get_by_label("Markdown source").check()
    assert page.locator("#clean").text_content() == text


def test_markup_in_a_document_or_from_a_model_stays_text(empty_repo, visit):
    markup = '</script><!-- <img src="a.png"> <script>document.title = "ran"</script> $script'
    text = f"{markup}\n\n![logo](logo.png) [go](javascript:void(0))\n\n{'> ' * 50}deep\n\nOld.\n"
    page = visit(make_run({"<b>.md": text}, [keep(markup, "Old.", markup, markup, cuts=[markup])]))
    for view in ("Changes", "Result", "Original"):
        page.get_by_label(view).check()
        assert markup in page.locator("main").inner_text()
        assert page.locator("main :is(img, script, a, b), header b").count() == 0
    assert page.title() == "<b>.md"


def test_several_files_get_a_list(empty_repo, visit):
    files = {"a.md": "One thing.\n\n" * 60 + "Very old.\n", "b.py": "x = 1\n", "c.md": "Same.\n"}
    edits = [keep("a", "Very old", "Old", path="a.md"), keep("b", "1", "2", path="b.py")]
    page = visit(make_run(files, edits))
    assert page.locator("nav li").all_inner_texts() == ["a.md 1 change", "b.py 1 change"]
    press(page, "b.py")
    assert 0 < page.get_by_role("heading", name="b.py").bounding_box()["y"] < 720


@pytest.mark.parametrize(("width", "scheme"), [(1200, "light"), (320, "dark")])
def test_it_fits_the_screen_and_passes_an_accessibility_check(readme, visit, width, scheme):
    screen = {"width": width, "height": 700}
    page = visit(readme, viewport=screen, color_scheme=scheme)
    page.evaluate(Path(os.environ["AXE"]).read_text())
    press(page, "Reject change 1")
    for step in (lambda: None, page.get_by_label("Result").check, page.locator("#finish").click):
        step()
        violations = page.evaluate("axe.run({preload: false})")["violations"]
        assert [(v["id"], [node["target"] for node in v["nodes"]]) for v in violations] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_screen_reader_is_told_what_is_cut_and_added(readme, visit):
    page = visit(readme)
    tree = page.context.new_cdp_session(page).send("Accessibility.getFullAXTree")
    names = [node.get("name", {}).get("value", "").strip() for node in tree["nodes"]]
    assert {"cut:", "added:", "Reject change 2"} <= set(names)

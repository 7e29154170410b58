"""Every link between the project's pages leads to a file, and to a heading that it has."""

import re
from urllib.parse import unquote, urlsplit

import pytest
from conftest import ROOT
from markdown_it import MarkdownIt

PAGES = [
    *ROOT.glob("*.md"),
    *ROOT.glob("docs/*.md"),
    *ROOT.glob("skills/*/*.md"),
    ROOT / "criteria/README.md",
]


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors_in(page):
    """As GitHub makes them from the headings."""
    tokens = tokens_of(page)
    headings = [tokens[n + 1] for n, token in enumerate(tokens) if token.type == "heading_open"]
    titles = ["".join(part.content for part in heading.children) for heading in headings]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    parts = [part for token in tokens_of(page) for part in token.children or ()]
    links = [part.attrGet("href") or part.attrGet("src") for part in parts]
    broken = []
    for link in filter(None, links):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (url.fragment and url.fragment not in anchors_in(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# Use `--it`\n\n[a](#use---it) [b\nc](page.md#no) ![d](no.png) `[e](code)`\n")
    assert broken_links(page) == ["page.md#no", "no.png"]

"""Markdown and MDX, with what site generators add to them. Plain text has fences and code too."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from improve.formats.html import ANCHORS, ENTITY, contents, stray_quotes, tag_part
from improve.formats.parts import (
    EMPHASIS,
    ESCAPE,
    IN_PARAGRAPH,
    Kind,
    Part,
    Reader,
    Rule,
    is_installed,
    lowered,
    scan,
    tables,
    without,
    without_code,
)
from improve.text.patterns import URL, leading_space, without_phrases, words

PARSER = ["markdown-it-py"]
FENCE_LINE = r"(?m)^[ \t>]*(?:(?:[-*+]|\d+\.)[ ]+)?(```+|~~~+)([^`\n]*)$"
# What is indented under one of these is its content, and no code.
CONTAINER = r"(?:!!!|\?\?\?\+?|===\+?|:::+|///)[ \w]|</?[A-Za-z]|\{\{[<%]|\{%|\[\^.+\]:|:[ ]"
CALLOUT = r"""(?xi)[>\s]*   # what opens a block quotation that is a note of the author's
    (?: \[!\w+\] | :\w+: | [\u2139\u2190-\u2bff\U0001f000-\U0001faff]     # [!TIP], or an emoji
      | [*_]{2}[^*_\n]{1,30}(?::[*_]{2}|[*_]{2}:|[*_]{2}[ ]*\n) | \#+[ ]  # **Any label:**
      | [*_]*(?:note|tip|hint|warning|important|caution|info|nb|todo)\b
    )"""
TABLE_RULE = r"[ \t>|:]*-[-:| \t]*"
# In Markdown, any other tag is as likely a blank to fill in, such as <name>.
ELEMENTS = words("""a abbr b blockquote br center code dd del details div dl dt em figcaption figure
    h1 h2 h3 h4 h5 h6 hr i iframe img ins kbd li mark ol p picture pre s script small source span
    strong style sub summary sup table tbody td th thead tr u ul video""")
BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
TAG = rf"""</?(?:[A-Za-z][\w.:-]*+(?:\s(?:"[^"]*+"|'[^']*+'|{BRACES}|[^<>"'{{/]|/(?!>))*+)?)/?>"""
CODE_SPAN = Rule(
    Kind.CODE,
    rf"(?<!`)(?P<ticks>`{{1,3}})(?!`)(?P<name>{IN_PARAGRAPH}{{1,500}}?)(?<!`)(?P=ticks)(?!`)",
)
INLINE = (
    ESCAPE,
    CODE_SPAN,
    Rule(Kind.COMMENT, r"<!--[\s\S]*?-->"),
    Rule(Kind.ERROR, r"<!--[\s\S]*", "a comment is left open"),
    Rule(Kind.CODE, rf"\$\$(?P<name>{IN_PARAGRAPH}{{1,2000}}?)\$\$"),
    Rule(Kind.LISTING, r"\{%-?\s*highlight[ ](?P<name>\w+)[\s\S]{0,9000}?endhighlight\s*-?%\}"),
    Rule(Kind.WHOLE, r"\{\{[<%][^{}]{1,2000}[>%]\}\}"),  # Hugo's shortcodes
    Rule(Kind.ERROR, r"\{\{[<%]|[>%]\}\}", "a shortcode is not closed"),
    Rule(Kind.WHOLE, r"^[ \t]*(?:!!!|\?\?\?\+?)[ ]+[\w-]+|^[ \t]*:::+[ ]?[\w{][\w}-]*"),
    Rule(
        Kind.ERROR,
        r"(?:(?<=>)|(?<=>[ ]))\[!(?!(?i:note|tip|important|warning|caution)\])\w+\]",
        "{} is no kind of alert that GitHub shows",
    ),
    Rule(Kind.WHOLE, r"\[\[[^\[\]|\n]{1,200}(?=\||\]\])"),  # a wiki link's target
    # Pandoc's citations, and Quarto's cross-references
    Rule(Kind.WHOLE, r"(?:(?<=\[)|(?<=;[ ]))-?@\w[\w:-]* | (?<!\w)@(?:fig|tbl|sec|eq|lst)-[\w-]+"),
    Rule(Kind.MARK, r"^[ \t]*:::+[ ]*$ | ^[ ]{0,3}(?:[*_][ ]?){3,}$"),
    Rule(Kind.MARK, r"(?<=\])\((?:[^\s()]|\([^\s()]*\)){0,2000}+(?:\s+[\"'].{0,300}?[\"'])?\s*\)"),
    Rule(Kind.ERROR, r"(?<=\])\(", "a link's bracket is left open"),
    Rule(Kind.MARK, r"^[ ]{0,3}\[[^\[\]\n^]+\]:[ ]*\S+.* | \{:?[ ]?[\#.][\w-][^{}\n]*\}"),
    ENTITY,
    Rule(Kind.NESTED, rf"<?{URL}>?"),  # in which _ and * are no emphasis
    Rule(Kind.OPEN, TAG),  # which `tag_parts` looks at again
    *EMPHASIS,
    Rule(Kind.TOGGLE, r"`|~~"),
)
MDX_INLINE = (
    Rule(Kind.KEPT, r"^(?:import|export)[ ].*(?:\n.+)*"),
    Rule(Kind.COMMENT, r"\{/\*[\s\S]*?\*/\}"),
    *INLINE,
    Rule(Kind.WHOLE, rf"{BRACES}|</?>"),
    Rule(Kind.ERROR, r"<(?=[^\sA-Za-z/])", "in MDX, a < must open a tag", r"\{}"),
    Rule(Kind.ERROR, r"<(?=\S)|\{", "in MDX, a {} must be closed or escaped"),
)
PAIRS = (
    Rule(Kind.CLOSE, r"\{\{[<%]\s*/\s*(?P<name>[\w/.-]+)", "the shortcode {}"),
    Rule(Kind.OPEN, r"\{\{[<%]\s*(?P<name>\w[\w/.-]*)", "the shortcode {}"),
    Rule(Kind.OPEN, r"^[ \t]*:::+(?=[ ]?[\w{])", "a ::: block"),
    Rule(Kind.CLOSE, r"^[ \t]*:::+[ ]*$", "a ::: block"),
)
REFERENCES = (
    Rule(Kind.DEFINES, r"^[ ]{0,3}\[(?P<name>[^\[\]\n]+)\]:", "the label [{}]"),
    Rule(Kind.USES, r"\[(?P<name>\^[^\[\]\s]+)\]", "the label [{}]"),
    Rule(Kind.USES, r"\[(?P<name>[^\[\]]{1,200})\]\[\]", "the label [{}]"),
    Rule(Kind.USES, r"(?<=\])\[(?P<name>[^\[\]^]{1,200})\]", "the label [{}]"),
    Rule(Kind.MAY_USE, r"\[(?P<name>[^\[\]]{1,200})\](?![(\[])", "the label [{}]"),
    Rule(Kind.USES, r"\(\#(?<=\]\(\#)(?P<name>[^\s()]+)", "the anchor #{}"),
    Rule(Kind.DEFINES, r"\{:?[ ]?\#(?P<name>[^\s{}]+)", "the anchor #{}"),
    *ANCHORS,
)
HEADING = (
    Rule(Kind.APART, r"^[ ]{0,3}\#{1,6}[ ]+(?P<name>.*)"),
    Rule(Kind.APART, r"^(?P<name>[ ]{0,3}\S.*)\n[ ]{0,3}(?:=+|--+)[ ]*$"),
)


def fences(text: str) -> Iterator[Part]:
    opened = None
    for line in re.finditer(FENCE_LINE, text) if "```" in text or "~~~" in text else ():
        if not opened:
            opened = line
        elif line[1].startswith(opened[1]) and not line[2].strip():
            language = re.findall(r"[\w+#-]+|$", opened[2])[0]
            yield Part(opened.start(1), line.end(), Kind.LISTING, language.lower())
            opened = None
    if opened:
        yield Part(opened.start(), len(text), Kind.LISTING)
        yield Part(opened.start(), len(text), Kind.ERROR, "a code fence is left open")


def outdented(text: str) -> str:
    """The same lines, with the contents of admonitions and components moved to the margin."""
    lines = []
    margins = [0]
    opens = False
    for line in text.expandtabs(4).split("\n"):
        if line.strip():
            indent = len(leading_space(line))
            while indent < margins[-1]:
                margins.pop()
            if opens and indent > margins[-1]:
                margins.append(indent)
            opens = bool(re.match(CONTAINER, line[indent:]))
        lines.append(line[margins[-1] :])
    return "\n".join(lines)


def blocks(text: str, has_indented_code: bool) -> Iterator[Part]:
    """The indented code and the block quotations of a text, from which the fences are gone."""
    starts = [0, *itertools.accumulate(len(line) + 1 for line in text.split("\n"))]
    for kind, first, last in block_lines(outdented(text)):
        start, end = starts[first], min(len(text), starts[last] - 1)
        if kind == "code_block" and has_indented_code:
            yield Part(start, end, Kind.LISTING)
        elif kind == "blockquote_open" and not re.match(CALLOUT, text[start:end]):
            yield Part(start, end, Kind.QUOTE)


def block_lines(text: str) -> Iterator[tuple[str, int, int]]:
    """Each block's kind, its first line, and the line after its last."""
    if not re.search(r"(?m)^(?:[ ]{4}|[-*+\d. ]*>)", text):  # far quicker than the parser
        return
    if is_installed(PARSER):
        from markdown_it import MarkdownIt

        for token in MarkdownIt("commonmark").enable("table").disable("inline").parse(text):
            if token.map:
                yield token.type, token.map[0], token.map[1]
        return
    found = r"(?m)(?:(?<=\n\n)|\A)(?:[ ]{4}.*\n*)+|(?P<quotation>^[ ]{0,3}>.*(?:\n.*\S.*)*\n?)"
    for block in re.finditer(found, text):
        first = text.count("\n", 0, block.start())
        last = first + block[0].rstrip().count("\n") + 1
        yield "blockquote_open" if block["quotation"] else "code_block", first, last


def tag_parts(text: str, found: list[Part], is_mdx: bool) -> Iterator[Part]:
    """The parts found, with each tag as what it is."""
    for part in found:
        if part.kind is Kind.WHOLE:
            part = part._replace(name=without_phrases(part.name))
        if part.kind is not Kind.OPEN:
            yield part
            continue
        tag = tag_part(part.start, part.end, text[part.start : part.end])
        yield from stray_quotes(part.start, text[part.start : part.end])
        is_component = bool(re.match("<[A-Z][a-z]", tag.name))
        if is_mdx and tag.kind is Kind.MARK and not part.name.endswith("/>"):
            yield tag._replace(kind=Kind.CLOSE if part.name[1] == "/" else Kind.OPEN)
        elif is_mdx or tag.name.strip("<>") in ELEMENTS:
            yield tag
        elif is_component or "-" in tag.name:
            yield tag._replace(kind=Kind.WHOLE, name=tag.name) if "/>" in part.name else tag
        if is_mdx and is_component:  # only the site knows which there are, and what they take
            unlabelled = re.sub(r'\b(title|label|alt)="[^"]*"', r'\1="…"', part.name)
            yield part._replace(kind=Kind.WHOLE, name=without_phrases(unlabelled))


def anchors(headings: list[Part], text: str) -> Iterator[Part]:
    """As GitHub makes them. A heading that comes again gets a number, which is not checked."""
    for heading in headings:
        title = text[heading.start : heading.end].partition("\n")[0].strip("# ").lower()
        unlinked = re.sub(r"\]\([^()]*\)|<[^<>]*>", "", title)
        anchor = re.sub(r"[^\w\- ]", "", unlinked).replace(" ", "-")
        yield heading._replace(kind=Kind.DEFINES, name=f"the anchor #{anchor}")


def markdown_parts(text: str, is_mdx: bool = False) -> list[Part]:
    parts = list(fences(text))
    # A fence's first mark stays, so that the list or the quotation around it goes on.
    unfenced = without(text, [part._replace(start=part.start + 1) for part in parts], Kind.LISTING)
    parts += blocks(unfenced, has_indented_code=not is_mdx)
    rest = without_code(text, parts)
    found = scan(rest, *(MDX_INLINE if is_mdx else INLINE))
    parts += tag_parts(text, found, is_mdx)
    parts += list(contents(text, parts))
    parts += tables(rest, TABLE_RULE)
    headings = scan(without(text, parts, Kind.LISTING, Kind.COMMENT), *HEADING)
    rest = without_code(text, parts)
    parts += [*headings, *anchors(headings, text), *lowered(scan(rest, *REFERENCES))]
    return parts + scan(rest, *PAIRS) + list(stray_brackets(text, parts))


def stray_brackets(text: str, parts: list[Part]) -> Iterator[Part]:
    """The end of a link whose start is gone."""
    depth = 0
    rest = without(text, parts, Kind.CODE, Kind.LISTING, Kind.COMMENT)
    for mark in re.finditer(r"\\.|\n\n|\[|\]\(?", rest):
        if mark[0] == "](" and not depth:
            yield Part(*mark.span(), Kind.ERROR, "a link has lost its opening bracket")
        depth = {"[": depth + 1, "]": max(0, depth - 1), "\n": 0}.get(mark[0][0], depth)


def plain_parts(text: str) -> list[Part]:
    parts = list(fences(text))
    rest = without_code(text, parts)
    quotation = Rule(Kind.QUOTE, r"(?:^[ ]{0,3}>.*\n?)+")
    underlined = Rule(Kind.APART, r"^.+\n[ ]*(?:={3,}|-{3,}|~{3,})[ ]*$")
    for part in scan(rest, quotation, underlined) if re.search(r"(?m)^ *[-=~>]", rest) else ():
        if not re.match(CALLOUT, part.name):
            parts.append(part)
    return parts + (scan(rest, CODE_SPAN) if "`" in rest else [])


MARKDOWN = Reader("Markdown", "md markdown mdown qmd rmd", markdown_parts, packages=PARSER)
MDX = Reader(
    "MDX",
    "mdx",
    lambda text: markdown_parts(text, is_mdx=True),
    advice="Keep its imports, components and {expressions}, and add none.",
)
PLAIN = Reader("plain text", "txt", plain_parts)

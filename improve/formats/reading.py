"""What kind of text a file is, and which parts of it are prose."""

from __future__ import annotations

import importlib.util
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePosixPath

from improve.text.patches import apply_patch
from improve.text.spans import Span, Splice

PROSE = {  # by suffix
    "markdown": "md markdown mdx mdown qmd rmd",
    "rst": "rst",
    "latex": "tex ltx",
    "html": "html htm",
}
PROGRAMS = {  # by suffix or whole name
    "python": "py pyi",
    "javascript": "js mjs cjs jsx",
    "typescript": "ts mts cts",
    "tsx": "tsx",
    "shell": "sh bash .bashrc .profile",
    "make": "mk makefile gnumakefile",
    "json": "json",
    "jsonl": "jsonl ndjson",
    "toml": "toml",
    "yaml": "yaml yml",
    "xml": "xml svg xsd xhtml",
    "settings": "ini cfg conf properties env .env",
    "program": """rs go java kt c h cc cpp hpp cs rb php swift scala lua pl r jl hs ex exs dart zsh
        ps1 bat sql css scss less vue svelte tf proto graphql gradle cmake sty cls bib jsonc
        dockerfile gemfile .gitignore""",
}
CONFIGURATION = ("json", "jsonl", "toml", "yaml", "xml", "settings")
TEMPLATE_SUFFIXES = (
    ".j2",
    ".jinja",
    ".jinja2",
    ".tmpl",
    ".tpl",
    ".hbs",
    ".mustache",
    ".erb",
    ".liquid",
)
FRONT_MATTER = re.compile(
    r"(?s)(---|\+\+\+)[ \t]*\n(?=\s*(?:#|[\w\"' -]+[:=]))(.*?\n)\1[ \t]*(?:\n|\Z)"
)
FENCE_LINE = re.compile(r"(?m)^[ \t>]*(```+|~~~+)([^`\n]*)$")
CODE_SPAN = re.compile(r"(?<![`\\])(`{1,3})(?!`)(?P<code>(?:[^\n]|\n(?!\n)){1,500}?)(?<!`)\1(?!`)")
HTML_TAG = r"</?[A-Za-z][\w-]*(?:\s[^<>]*)?/?>|&\#?\w{1,10};"
# Where each format has code that its reader might run or copy, besides fences.
CODE_PARTS = {
    "plain": CODE_SPAN,
    "markdown": CODE_SPAN,
    "rst": re.compile(
        r"""
        (?: ``(?=\S)                                        # ``literal``
          | ^(?:(?![ ]*\.\.[ ]).*(?<=::)                    # a paragraph that ends in ::
              | [ ]*\.\.[ ](?:code|code-block|sourcecode)::.*
            )\n
        )
        (?P<code>(?<=``)[^`]{1,500}(?=``) | (?<=\n)(?:\n*[ \t]+\S.*)+)
        (?:``)?
        """,
        re.VERBOSE | re.MULTILINE,
    ),
    "latex": re.compile(
        r"""
        (?: \\begin\{(?P<kind>verbatim|lstlisting|minted)\}     # \begin{verbatim}
          | \\verb(?P<mark>[^\w\s])                             # \verb|x|
        )
        (?P<code>.*?)
        (?: \\end\{(?P=kind)\} | (?P=mark) | \Z )
        """,
        re.VERBOSE | re.DOTALL,
    ),
    "html": re.compile(r"(?is)<(pre|code)\b[^<>]*>(?P<code>.*?)(?:</\1>|\Z)"),
}
# What else in each format is not read as words.
MARKUP = {
    "markdown": re.compile(
        r"""
          <(?i:a|img|br|p|div|span|table|td|th|h\d|details|sup|sub|picture|source|video)\b[^<>]*>
        | &\#?\w{1,10};                       # &#169;
        | (?<=\]\()[^\s)]{1,2000}             # the target of [this](docs/v2.md)
        """,
        re.VERBOSE,
    ),
    "rst": re.compile(r"(?m)^[ ]*(?:\.\. .*|:[\w-]+: .*)|\[[\w#*.-]+\]_"),  # directives, [1]_
    "latex": re.compile(
        r"""
          (?<!\\)%.*                                            # a comment
        | \\(?:text\w+|emph|item|(?:sub)*section|chapter|paragraph|caption|footnote|title|author)
          \b\*?(?:\[[^\[\]\n]*\])?                              # commands that hold words
        | \\[A-Za-z]+\*?(?:\[[^\[\]\n]*\]|\{[^{}\n]*\})*        # \vspace{2mm}, with its arguments
        | \\\\\[[^\[\]\n]*\]                                    # \\[2mm]
        """,
        re.VERBOSE,
    ),
    "html": re.compile(rf"(?is)<(script|style)\b.*?(?:</\1>|\Z)|<!--.*?(?:-->|\Z)|{HTML_TAG}"),
}
# The library that each check needs. The installed package has them all; the lone script may not.
PARSERS = {
    "markdown": ["markdown-it-py"],
    "yaml": ["pyyaml"],
    "javascript": ["tree-sitter", "tree-sitter-javascript"],
    "typescript": ["tree-sitter", "tree-sitter-typescript"],
    "tsx": ["tree-sitter", "tree-sitter-typescript"],
    "shell": ["tree-sitter", "tree-sitter-bash"],
}


def is_notebook_json(text: str) -> bool:
    return bool(re.match(r'\s*\{\s*"', text)) and '"nbformat"' in text


def language_of(path: str, text: str) -> str:
    """By the file's name, or else by its first line. Anything unknown is plain prose."""
    name = PurePosixPath(path.lower())
    if name.suffix in TEMPLATE_SUFFIXES:
        name = PurePosixPath(name.stem)
    if name.suffix == ".ipynb":  # whose text is its Markdown cells, but in a run of an old release
        return "json" if is_notebook_json(text) else "markdown"
    for language, names_and_suffixes in (PROSE | PROGRAMS).items():
        known = names_and_suffixes.split()
        if name.suffix[1:] in known or (name.name in known and len(name.name) > 3):
            return language
    if not text.startswith("#!"):
        return "plain"
    interpreter = text.partition("\n")[0]
    for word, language in (("python", "python"), ("node", "javascript"), (r"\b(ba)?sh\b", "shell")):
        if re.search(word, interpreter):
            return language
    return "program"


def is_code(path: str, text: str) -> bool:
    return language_of(path, text) in PROGRAMS


def has_parser(language: str) -> bool:
    modules = {"markdown-it-py": "markdown_it", "pyyaml": "yaml"}
    needed = [modules.get(name, name.replace("-", "_")) for name in PARSERS.get(language, [])]
    return all(importlib.util.find_spec(module) for module in needed)


@dataclass(frozen=True)
class Reading:
    """A text with LF line ends, taken apart by its format. Code has only its `text`."""

    text: str
    prose: str = ""  # as long as the text, with spaces in the place of all that is not prose
    commands: Sequence[str] = ()  # its code blocks and code spans
    front_matter: str = ""
    headings: Sequence[str] = ()
    layout: Sequence[str] = ()  # the kinds of its blocks, in order
    code: Sequence[Span] = ()  # where its commands are


def blanked(text: str, spans: Iterable[Span]) -> str:
    patch = [Splice(*span, re.sub(r"[^\n]", " ", text[span.start : span.end])) for span in spans]
    return apply_patch(text, patch)


@lru_cache(maxsize=8)  # every candidate of an iteration is compared with the same champion
def read_as(language: str, text: str) -> Reading:
    if language in PROGRAMS:
        return Reading(text)
    prose = text
    front_matter = FRONT_MATTER.match(text)
    if front_matter:
        prose = blanked(prose, [Span(*front_matter.span())])

    blocks = Blocks()
    if language == "markdown" and has_parser(language):
        blocks = markdown_blocks(prose)
    elif language in ("markdown", "plain"):
        blocks = fenced_blocks(prose)
    prose = blanked(prose, blocks.code)

    commands = [FENCE_LINE.sub("", text[start:end]) for start, end in blocks.code]
    code = list(blocks.code)
    if language != "plain" or "`" in prose:
        parts = list(CODE_PARTS[language].finditer(prose))
        commands += [part["code"] for part in parts]
        code += [Span(*part.span("code")) for part in parts]
        prose = blanked(prose, [Span(*part.span("code")) for part in parts])
    if language in MARKUP:
        prose = blanked(prose, [Span(*found.span()) for found in MARKUP[language].finditer(prose)])
    matter = front_matter[0] if front_matter else ""
    return Reading(text, prose, commands, matter, blocks.headings, blocks.layout, code)


@dataclass
class Blocks:
    code: list[Span] = field(default_factory=list)
    headings: list[str] = field(default_factory=list)
    layout: list[str] = field(default_factory=list)


def markdown_blocks(text: str) -> Blocks:
    from markdown_it import MarkdownIt

    line_starts = list(
        itertools.accumulate((len(line) + 1 for line in text.split("\n")), initial=0)
    )
    tokens = MarkdownIt("commonmark").enable("table").disable("inline").parse(text)
    blocks = Blocks(layout=[token.type for token in tokens])
    for token, following in itertools.zip_longest(tokens, tokens[1:]):
        if token.type in ("fence", "code_block") and token.map:
            first, last = token.map
            blocks.code.append(Span(line_starts[first], min(len(text), line_starts[last])))
        elif token.type == "heading_open":
            blocks.headings.append(following.content)
    return blocks


def fenced_blocks(text: str) -> Blocks:
    """The code between fences, which plain text has too. An open one runs past the text's end."""
    blocks = Blocks()
    if "```" not in text and "~~~" not in text:  # far quicker than the pattern
        return blocks
    opened = None
    for line in FENCE_LINE.finditer(text):
        if not opened:
            opened = line
        elif line[1].startswith(opened[1]) and not line[2].strip():
            blocks.code.append(Span(opened.start(), line.end()))
            opened = None
    if opened:
        blocks.code.append(Span(opened.start(), len(text) + 1))
    return blocks

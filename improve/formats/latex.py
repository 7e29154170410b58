"""LaTeX. Only TeX can tell whether a command exists, so an edit may bring in only common ones."""

from __future__ import annotations

import re
from collections.abc import Iterator

from improve.formats.parts import (
    IN_PARAGRAPH,
    Kind,
    Part,
    Reader,
    Rule,
    scan,
    without,
    without_code,
)

ARGUMENT = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
OPTIONS = r"(?:\[[^\[\]]{0,300}\])*"
VERBATIM = r"[Vv]erbatim\*?|lstlisting|minted|alltt|comment|tikzpicture|algorithmic"
DISPLAYED = r"(?:equation|align|alignat|eqnarray|gather|multline|displaymath|math)\*?"
SETTINGS = """documentclass|usepackage|RequirePackage|(?:re)?newcommand|(?:re)?newenvironment|
    newtheorem|input|include|bibliography(?:style)?|addbibresource|setlength|setcounter|hypersetup"""
WITH_KEYS = r"[a-z]*cite[a-z]*|label|url|includegraphics|index|gls\w*|bibitem"
REFERRING = "(?:eq|page|auto|name|[cCv])?ref"
WITH_WORDS = """text(?:bf|it|tt|sc|sl|sf|rm)|emph|underline|(?:sub)*section|chapter|
    (?:sub)?paragraph|caption|footnote|title|author|item|noindent|par|l?dots|newline|LaTeX|TeX"""
COMMON_ENVIRONMENTS = "itemize|enumerate|description|quote|quotation|center"
ENVIRONMENT = "the environment {}"
RULES = (
    Rule(Kind.LISTING, rf"\\begin\{{(?P<of>{VERBATIM})\}}(?P<name>)[\s\S]*?\\end\{{(?P=of)\}}"),
    Rule(Kind.LISTING, rf"\\begin\{{(?P<of>{DISPLAYED})\}}[\s\S]*?\\end\{{(?P=of)\}}", "latex"),
    Rule(Kind.CODE, r"\\(?:verb\*?|lstinline)(?P<mark>[^\w\s\[{])(?P<name>.*?)(?P=mark)"),
    Rule(
        Kind.CODE, rf"\\[(\[]{IN_PARAGRAPH}{{0,3000}}?\\[)\]] | \$\${IN_PARAGRAPH}{{1,3000}}?\$\$"
    ),
    Rule(Kind.ERROR, r"\\[()\[\]]", "a formula is not closed"),
    Rule(Kind.MARK, r"\\\\\*?(?:\[[^\[\]\n]*\])? | \\[^A-Za-z]"),
    Rule(Kind.CODE, r"\$(?:[^$\\\n]|\\.|\n(?!\n)){1,1000}+(?<!\s)\$(?!\d)"),
    Rule(
        Kind.ERROR, r"\$(?=\d[\d,.]*(?:\s+[a-z]{2}|\s*$|(?<=[.,])\s+[A-Z]))", "a $ is bare", r"\{}"
    ),
    Rule(Kind.CODE, r"\$(?:[^$\\\n]|\\.|\n(?!\n)){1,1000}+\$"),
    Rule(Kind.ERROR, r"\$", "a $ is not closed"),
    Rule(Kind.ERROR, r"(?:(?<=\d)|(?<=\d[ ~])|(?<=\d\\,))%(?=.*\S)", "a % is bare", r"\{}"),
    Rule(Kind.COMMENT, r"%.*"),
    Rule(Kind.KEPT, rf"\\(?:{SETTINGS})\b\*?(?:\\\w+)?(?:{OPTIONS}{ARGUMENT})*"),
    Rule(Kind.KEPT, rf"\\def\\[\w@]+[\#\d]*{ARGUMENT}"),
    Rule(
        Kind.OPEN,
        r"\\begin\{(?P<name>tabular\w*\*?|longtable)\}" + rf"(?:{OPTIONS}{ARGUMENT})*",
        ENVIRONMENT,
    ),
    Rule(Kind.OPEN, r"\\begin\{(?P<name>[^{}]*)\}(?:\[[^\[\] ]*\])?", ENVIRONMENT),
    Rule(Kind.CLOSE, r"\\end\{(?P<name>[^{}]*)\}", ENVIRONMENT),
    Rule(Kind.WHOLE, rf"\\(?:{WITH_KEYS})\b\*?{OPTIONS}{ARGUMENT} | \\href{ARGUMENT}"),
    Rule(
        Kind.MARK, rf"\\(?:{REFERRING}|[vh]space)\*?{ARGUMENT} | \\(?:{WITH_WORDS})(?![A-Za-z])\*?"
    ),
    Rule(Kind.WHOLE, r"\\[A-Za-z@]+\*?(?:\[[^\[\]\s]*\]|\{[^{}\s]+\})*"),
    Rule(Kind.OPEN, r"\{", "a brace"),
    Rule(Kind.CLOSE, r"\}", "a brace"),
    Rule(Kind.ERROR, r"[_\#]", "a {} is bare", r"\{}"),
    Rule(Kind.ERROR, r"\^", "a ^ is outside a formula"),
)
OVERLAYS = (
    Rule(Kind.DEFINES, r"\\label\{(?P<name>[^{}]*)\}", "the label {}"),
    Rule(Kind.USES, rf"\\{REFERRING}\*?\{{(?P<name>[^{{}},]*)\}}", "the label {}"),
    Rule(Kind.WHOLE, rf"\\begin\{{(?!(?:{COMMON_ENVIRONMENTS})\}})[^{{}}]*\}}"),
    Rule(Kind.QUOTE, r"\\begin\{(?P<of>quote|quotation)\}[\s\S]{0,9000}?\\end\{(?P=of)\}"),
    Rule(Kind.APART, rf"\\(?:(?:sub)*section|chapter|title|author)\*?{OPTIONS}{ARGUMENT}"),
)
PHRASE = r"(?<![\w\\#])(?:[^\W\d_]+(?:['’]\w+)?[,.]?\s+){3,}+[^\W\d_]*"  # about four words or more
TABLE = r"\\begin\{(tabular\w*\*?|longtable|array|tabbing)\}[\s\S]{0,30000}?\\end\{\1\}"


def ampersands(text: str, bare: str) -> Iterator[Part]:
    """In a table, & parts the cells, and elsewhere it is an error."""
    tables = [Part(*table.span(), Kind.APART) for table in re.finditer(TABLE, text)]
    yield from tables
    yield from scan(without(bare, tables, Kind.APART), Rule(Kind.ERROR, "&", "a & is bare", r"\{}"))
    for table in tables:
        rows = re.compile(r"(?s)(?:(?!\\\\).)+").finditer(text, table.start, table.end)
        widths = [bare.count("&", *row.span()) + 1 for row in rows if "&" in row[0]]
        for width in widths:
            if width != widths[0]:
                message = f"a row of a table with {widths[0]} columns has {width}"
                yield table._replace(kind=Kind.ERROR, name=message)


def wordless(part: Part) -> Part:
    """A definition may hold sentences, whose words can then change."""
    return part._replace(name=re.sub(PHRASE, "…", part.name)) if part.kind is Kind.KEPT else part


def latex_parts(text: str) -> list[Part]:
    parts = [wordless(part) for part in scan(text, *RULES)]
    for comment in [part for part in parts if part.kind is Kind.COMMENT]:
        line_start = text.rfind("\n", 0, comment.start) + 1
        if text[line_start : comment.start].strip() and comment.end > comment.start + 1:
            parts.append(comment._replace(kind=Kind.ERROR, name="a % hides the rest of its line"))
    bare = without(text, parts, Kind.CODE, Kind.LISTING, Kind.COMMENT, Kind.MARK, Kind.WHOLE)
    overlays = scan(without_code(text, parts), *OVERLAYS)
    labels = scan(without(text, parts, Kind.COMMENT), OVERLAYS[0])  # a formula may hold one
    return [*parts, *overlays, *labels, *ampersands(text, without(bare, parts, Kind.KEPT))]


LATEX = Reader(
    "LaTeX",
    "tex ltx",
    latex_parts,
    advice="Keep its commands, labels, citations and formulas as they are, and add no others.",
)

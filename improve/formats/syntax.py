"""What is broken in a text, by its format's rules."""

from __future__ import annotations

import ast
import itertools
import json
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from html.parser import HTMLParser
from typing import Any

from improve.base.safe_text import brief
from improve.formats.reading import (
    CODE_PARTS,
    FRONT_MATTER,
    PROGRAMS,
    Reading,
    fenced_blocks,
    has_parser,
    read_as,
)
from improve.text.patterns import leading_space, words

VOID_TAGS = words("area base br col embed hr img input link meta param source track wbr")
OPTIONAL_END_TAGS = words("body colgroup dd dt head html li option p tbody td tfoot th thead tr")
MARKDOWN_TAGS = words(
    "a b blockquote center code details div i kbd picture pre sub summary sup table"
)
ELEMENT_ID = re.compile(r"""\b(?:id|name)=["']?([^\s"'>]+)|\{#([^\s{}]+)\}""")
Faults = dict[str, str]  # what is broken, and a message. An edit may add no key.


def python_tree(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return None


def parse_python(text: str) -> object:
    with warnings.catch_warnings(action="ignore"):
        return compile(text, "the file", "exec", dont_inherit=True)


def parse_json(text: str) -> object:
    return json.loads(text, parse_constant=int)  # int() rejects NaN, as JSON does


def parse_json_lines(text: str) -> object:
    return [parse_json(line) for line in text.split("\n") if line.strip()]


def parse_toml(text: str) -> object:
    import tomllib

    return tomllib.loads(text)


def parse_xml(text: str) -> object:
    from xml.etree import ElementTree

    return ElementTree.fromstring(text)


def parse_yaml(text: str) -> list[Any]:
    import yaml

    return list(yaml.compose_all(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


def parse_with_tree_sitter(language: str, text: str) -> None:
    import tree_sitter

    if language == "shell":
        from tree_sitter_bash import language as grammar
    elif language == "javascript":
        from tree_sitter_javascript import language as grammar
    elif language == "tsx":
        from tree_sitter_typescript import language_tsx as grammar
    else:
        from tree_sitter_typescript import language_typescript as grammar

    node = tree_sitter.Parser(tree_sitter.Language(grammar())).parse(text.encode()).root_node
    if not node.has_error:
        return
    while inner := [child for child in node.children if child.has_error]:
        node = inner[0]
    raise ValueError(f"it no longer parses as {language}, at line {node.start_point.row + 1}")


PARSE: Mapping[str, Callable[[str], object]] = {
    "python": parse_python,
    "json": parse_json,
    "jsonl": parse_json_lines,
    "toml": parse_toml,
    "xml": parse_xml,
    "yaml": parse_yaml,
    "javascript": partial(parse_with_tree_sitter, "javascript"),
    "typescript": partial(parse_with_tree_sitter, "typescript"),
    "tsx": partial(parse_with_tree_sitter, "tsx"),
    "shell": partial(parse_with_tree_sitter, "shell"),
}


def parse_faults(language: str, text: str) -> Faults:
    if language not in PARSE or not has_parser(language):
        return {}
    try:
        parsed = PARSE[language](text)
    except Exception as error:  # each parser has exceptions of its own
        return {"parse": brief(str(error))}
    keys: list[str] = []
    if language in ("json", "jsonl"):
        keys = repeated_json_keys(text.split("\n") if language == "jsonl" else [text])
    elif language == "yaml" and isinstance(parsed, list):
        keys = repeated_yaml_keys(parsed)
    return {f"key {key}": f"the key {key!r} is given twice" for key in keys}


def repeated(items: Iterable[str]) -> list[str]:
    return [item for item, times in Counter(items).items() if times > 1]


def repeated_json_keys(documents: Iterable[str]) -> list[str]:
    keys = []

    def note(pairs: list[tuple[str, object]]) -> None:
        keys.extend(repeated(key for key, _ in pairs))

    for document in documents:
        if document.strip():
            json.loads(document, object_pairs_hook=note)
    return keys


def repeated_yaml_keys(nodes: list[Any]) -> list[str]:
    keys = []
    visited = set()  # an alias is the same node again
    while nodes:
        node = nodes.pop()
        if node.id == "scalar" or id(node) in visited:
            continue
        visited.add(id(node))
        if node.id == "mapping":
            keys += repeated(key.value for key, _ in node.value if key.id == "scalar")
            nodes += [value for _, value in node.value]
        else:
            nodes += node.value
    return keys


class TagBalance(HTMLParser):
    """Finds the elements that are not closed, or closed without being open."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.open: list[str] = []
        self.unbalanced: list[str] = []
        self.feed(text)
        self.is_cut_short = self.rawdata.startswith("<")  # what it could not finish reading
        self.unbalanced += self.open

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag not in VOID_TAGS and tag not in OPTIONAL_END_TAGS:
            self.open.append(tag)

    def handle_startendtag(self, tag: str, attrs: object) -> None:
        """It closes itself."""

    def handle_endtag(self, tag: str) -> None:
        if self.open[-1:] == [tag]:
            self.open.pop()
        elif tag not in VOID_TAGS and tag not in OPTIONAL_END_TAGS:
            self.unbalanced.append(tag)


def html_faults(reading: Reading) -> Faults:
    try:
        balance = TagBalance(reading.text)
    except AssertionError as error:  # which is how this parser turns down "<![ x"
        return {"parse": brief(str(error))}
    faults = {f"tag {tag}": f"<{tag}> is not balanced" for tag in balance.unbalanced}
    if balance.is_cut_short or re.search(r"</?[A-Za-z]", reading.prose):
        faults["cut"] = "a tag or a comment is not closed"
    used = re.findall(r"""href=["']#([^"']+)""", reading.text)
    return faults | undefined("the anchor #{} leads nowhere", used, element_ids(reading.text))


def element_ids(text: str) -> list[str]:
    return [attribute or braced for attribute, braced in ELEMENT_ID.findall(text)]


def undefined(message: str, used: Iterable[str], defined: Iterable[str]) -> Faults:
    missing = {name.lower() for name in used} - {name.lower() for name in defined}
    return {message.format(name): message.format(name) for name in sorted(missing)}


def anchors_of(headings: Iterable[str]) -> list[str]:
    """As GitHub makes them."""
    anchors = []
    times: Counter[str] = Counter()
    for heading in headings:
        unlinked = re.sub(r"\]\([^()]*\)", "", heading.lower())
        anchor = re.sub(r"[^\w\- ]", "", unlinked).replace(" ", "-")
        anchors.append(f"{anchor}-{times[anchor]}" if times[anchor] else anchor)
        times[anchor] += 1
    return anchors


def markdown_faults(reading: Reading) -> Faults:
    text = reading.text
    prose = reading.prose
    faults = plain_faults(reading)
    labels = re.findall(r"(?m)^ {0,3}\[([^\[\]\n]+)\]:", prose)
    notes = re.findall(r"\[(\^[^\[\]\s]+)\](?!:)", prose)
    references = re.findall(r"\]\[([^\[\]\n^]+)\]", prose)
    faults |= undefined("the footnote [{}] has no text", notes, labels)
    faults |= undefined("the link [{}] has no target", references, labels)
    if has_parser("markdown"):
        targets = re.finditer(r"\]\(#([^\s()]+)", text)
        used = [target[1] for target in targets if prose[target.start()] == "]"]
        anchors = anchors_of(reading.headings) + element_ids(text)
        faults |= undefined("the anchor #{} leads nowhere", used, anchors)
    for tag in MARKDOWN_TAGS:
        opened = len(re.findall(rf"<{tag}\b[^<>]*(?<!/)>", text))
        if opened != text.count(f"</{tag}>"):
            faults[f"tag {tag}"] = f"<{tag}> is not balanced"
    if prose.rfind("<!--") > prose.rfind("-->"):
        faults["comment"] = "a comment is left open"
    if any(line.rfind("](") > line.rfind(")") for line in prose.split("\n\n")):
        faults["link"] = "a link's bracket is left open"
    return faults


def plain_faults(reading: Reading) -> Faults:
    blocks = fenced_blocks(reading.text).code
    if blocks and blocks[-1].end > len(reading.text):
        return {"fence": "a code fence is left open"}
    return {}


def latex_faults(reading: Reading) -> Faults:
    source = re.sub(r"\\[^A-Za-z]|%.*", "", CODE_PARTS["latex"].sub("", reading.text))
    faults = {}
    depths = list(
        itertools.accumulate(1 if mark == "{" else -1 for mark in re.findall("[{}]", source))
    )
    if depths and (depths[-1] or min(depths) < 0):
        faults["braces"] = "the braces are not balanced"
    if source.count("$") % 2:
        faults["maths"] = "a $ is not closed"
    environments: list[str] = []
    for edge, name in re.findall(r"\\(begin|end)\{([^{}]*)\}", source):
        if edge == "end" and environments[-1:] == [name]:
            environments.pop()
        else:
            environments.append(name)
    faults |= {f"begin {name}": f"the environment {name} is not balanced" for name in environments}
    used = re.findall(r"\\(?:eq|page|auto|c)?ref\{([^{},]*)\}", source)
    labels = re.findall(r"\\label\{([^{}]*)\}", source)
    return faults | undefined("the label {} is not defined", used, labels)


def rst_faults(reading: Reading) -> Faults:
    used = re.findall(r"\[([\w#*.-]+)\]_", reading.text)
    notes = re.findall(r"(?m)^\s*?\.\. \[([^\[\]\n]+)\]", reading.text)
    return undefined("the footnote [{}] has no text", used, notes)


PROSE_FAULTS: Mapping[str, Callable[[Reading], Faults]] = {
    "plain": plain_faults,
    "markdown": markdown_faults,
    "html": html_faults,
    "latex": latex_faults,
    "rst": rst_faults,
}


@lru_cache(maxsize=8)
def syntax_faults(language: str, text: str) -> Faults:
    """What is broken in a text with LF line ends. Do not change the result."""
    if language in PROGRAMS:
        return parse_faults(language, text)
    reading = read_as(language, text)
    faults = PROSE_FAULTS[language](reading)
    matter = FRONT_MATTER.match(text)
    if not matter:  # a fault only for a text that had some
        return faults | {"front matter": "the front matter is gone, or is not closed"}
    inner = parse_faults("yaml" if matter[1] == "---" else "toml", matter[2])
    return faults | {f"front {key}": f"in the front matter, {why}" for key, why in inner.items()}


def new_syntax_fault(language: str, old: str, new: str) -> str:
    """Something that is broken in the new text, and was sound in the old. Empty if nothing is."""
    after = syntax_faults(language, new)
    if not after:
        return ""
    before = syntax_faults(language, old)
    if "parse" in before:  # mending it may bring lesser faults to light
        return ""
    return next((message for key, message in after.items() if key not in before), "")


def structure(language: str, text: str) -> object:
    """What a text's white space does: two texts of the same words mean the same if this is."""
    if language == "python" and (tree := python_tree(text)):
        return ast.dump(tree)
    if language == "yaml" and has_parser(language) and not parse_faults(language, text):
        import yaml

        return [(type(event), vars(event).get("value")) for event in yaml.parse(text)]
    lines = [line for line in text.split("\n") if line.strip()]
    if language in ("python", "yaml", "make"):
        return [(leading_space(line), line.split()) for line in lines]
    if language in PROGRAMS:
        strings = re.findall(r""""[^"\n]*"|'[^'\n]*'""", text)
        return strings, [] if language == "json" else [line.split() for line in lines]
    reading = read_as(language, text)
    return prose_breaks(language, text), reading.layout, reading.commands, reading.front_matter


def prose_breaks(language: str, text: str) -> list[tuple[int, str]]:
    """The breaks that a reader sees, each by the words before it. Wrapping a line makes none."""
    breaks = []
    count = 0
    for previous, line in itertools.pairwise(text.strip().split("\n")):
        count += len(previous.split())
        if not line.strip():
            continue
        is_short_line = language == "plain" and re.fullmatch(r".{0,49}[,.:!?]\s*", previous)
        is_hard_break = language == "markdown" and previous.endswith("  ")
        if re.match(r"\s*([-*+>#|]|\d+[.)])\s", line):
            breaks.append((count, f"item {len(leading_space(line))}"))
        elif not previous.strip():
            indent = len(leading_space(line)) if language == "rst" else 0
            breaks.append((count, f"paragraph {indent}"))
        elif is_short_line or is_hard_break:
            breaks.append((count, "line"))
    return breaks

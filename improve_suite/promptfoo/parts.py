"""Finding a prompt's text in a file, and writing another in its place in the same style."""

import json
import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import yaml

from improve import Refused
from improve_suite.base.data import parse_data
from improve_suite.base.views import Part, View

YAML_SUFFIXES = (".yaml", ".yml")
BETWEEN_PROMPTS = {".txt": r"(?m)^[ \t]*---[ \t]*\r?$", ".jsonl": r"\n"}
ESCAPED = {"n": "\n", "t": "\t"}
NARROWEST_FOLD = 60  # characters


class Section(Part):
    """One of the prompts in a text file, between lines of `---`."""

    def read(self, written: str) -> str:
        return written

    def write(self, text: str) -> str:
        return text.strip()


class JsonLine(Section):
    def write(self, text: str) -> str:
        return re.sub(r"\s*\n\s*", " ", text.strip())  # JSON has line ends only between its values


class Literal(Part):
    """A string in JSON or JavaScript, between any of the three kinds of quote."""

    def read(self, written: str) -> str:
        if written.startswith('"'):
            return str(json.loads(written))
        return re.sub(r"\\(.)", lambda match: ESCAPED.get(match[1], match[1]), written[1:-1])

    def write(self, text: str) -> str:
        return quoted(text, self.written[0])


def quoted(text: str, quote: str) -> str:
    if quote == '"':
        return json.dumps(text, ensure_ascii=False)
    text = text.replace("\\", "\\\\").replace(quote, f"\\{quote}")
    if quote == "`":
        return "`" + text.replace("${", "\\${") + "`"
    return "'" + text.replace("\n", "\\n").replace("\t", "\\t") + "'"


@dataclass(frozen=True)
class Scalar(Part):
    """A string in YAML."""

    in_brackets: bool = False

    def read(self, written: str) -> str:
        data = parse_data(f"prompt: {written}\n")
        if list(data) != ["prompt"] or not isinstance(data["prompt"], str):
            raise ValueError("it is no string")
        return data["prompt"]

    def write(self, text: str) -> str:
        for written in self.spellings(text):
            with suppress(ValueError):
                if self.read(written).strip() == text.strip():
                    return written
        return json.dumps(text)

    def spellings(self, text: str) -> Iterator[str]:
        """Ways that may spell the text, the most like the original first."""
        style = self.written[0]
        if style in "|>":
            header, *lines = re.split(r"\r?\n", self.written)
            body = textwrap.dedent("\n".join(lines))
            indent = " " * (len(lines[-1]) - len(body.splitlines()[-1]))
            if style == ">":
                yield f"{header}\n{textwrap.indent(folded(text.strip(), like=body), indent)}"
            yield f"|{header[1:]}\n{textwrap.indent(text.strip(), indent)}"
            yield json.dumps(text) + header.lstrip("|>+-")  # with the header's comment, if any
        elif "\n" not in text and style == "'":
            yield "'" + text.replace("'", "''") + "'"
        elif "\n" not in text and style != '"' and not self.in_brackets:
            yield text
        yield quoted(text, '"')


def folded(text: str, like: str) -> str:
    """A text as the body of a `>` block. Paragraphs that `like` has keep their line breaks."""
    width = max(NARROWEST_FOLD, *map(len, like.splitlines()))
    known = {paragraph.replace("\n", " "): paragraph for paragraph in re.split(r"\n\n+", like)}
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    lines = re.sub(r"\n+", r"\g<0>\n", text).split("\n")
    return "\n".join(known.get(line) or wrapper.fill(line) for line in lines)


def find_in_config(prompt: str, path: str, text: str) -> View | None:
    """The string of a config that is this prompt."""
    is_yaml = path.lower().endswith(YAML_SUFFIXES)
    return first_holding(prompt, scalars(path, text) if is_yaml else literals(prompt, path, text))


def find_in_file(prompt: str, path: str, text: str) -> View | None:
    """The file, or the part of it, that is this prompt."""
    if same(prompt, text):
        return View()
    return first_holding(prompt, sections(path, text))


def same(prompt: str, text: str) -> bool:
    """promptfoo trims a text, and turns a file of messages into JSON of its own."""
    if prompt.replace("\r\n", "\n").strip() == text.replace("\r\n", "\n").strip():
        return True
    try:
        return bool(json.loads(prompt) == parse_data(text))
    except ValueError:
        return False


def first_holding(prompt: str, parts: Iterator[Part]) -> Part | None:
    for part in parts:
        with suppress(Refused):
            (text,) = part.shown({part.path: part.before + part.written + part.after}).values()
            if text.strip() == prompt.strip():
                return replace(part, name="prompt.json") if is_json(text) else part
    return None


def is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), list | dict)
    except ValueError:
        return False


def cut(text: str, start: int, end: int) -> tuple[str, str, str]:
    """The text before, in and after a span, which is first trimmed of white space."""
    inner = text[start:end]
    start += len(inner) - len(inner.lstrip())
    end = start + len(inner.strip())
    return text[:start], text[start:end], text[end:]


def sections(path: str, text: str) -> Iterator[Part]:
    suffix = PurePosixPath(path).suffix.lower()
    if suffix not in BETWEEN_PROMPTS:
        return
    kind = JsonLine if suffix == ".jsonl" else Section
    start = 0
    for separator in re.finditer(rf"{BETWEEN_PROMPTS[suffix]}|\Z", text):
        yield kind(path, *cut(text, start, separator.start()))
        start = separator.end()


def literals(prompt: str, path: str, text: str) -> Iterator[Part]:
    for written in [json.dumps(prompt), *(quoted(prompt, quote) for quote in "\"'`")]:
        for match in re.finditer(re.escape(written).replace("\\\n", r"\r?\n"), text):
            if not re.search(r"""label["']?\s*:\s*$""", text[: match.start()]):
                yield Literal(path, *cut(text, *match.span()))


def scalars(path: str, text: str) -> Iterator[Part]:
    """The strings under a config's `prompts`, other than their labels."""
    try:
        config: Any = yaml.compose(text, yaml.SafeLoader)
        tokens = [each for each in yaml.scan(text) if isinstance(each, yaml.ScalarToken)]
    except yaml.YAMLError:
        return
    # A node starts at its anchor, if it has one, and its token at the string itself.
    starts = {token.end_mark.index: token.start_mark.index for token in tokens}
    for key, prompts in config.value:
        if key.value == "prompts":
            for node, in_brackets in strings_under(prompts, bool(config.flow_style)):
                end = node.end_mark.index
                span = cut(text, starts.get(end, end), end)
                yield Scalar(path, *span, in_brackets=in_brackets)


def strings_under(node: Any, in_brackets: bool) -> Iterator[tuple[Any, bool]]:
    if isinstance(node, yaml.ScalarNode):
        yield node, in_brackets
        return
    children = node.value
    if isinstance(node, yaml.MappingNode):
        fields = {key.value: value for key, value in node.value}
        children = [fields[name] for name in ("raw", "id") if name in fields]
    for child in children:
        yield from strings_under(child, bool(node.flow_style))

"""The checks on one file before and after an edit."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property

from improve.base.safe_text import brief, counted
from improve.base.vocabulary import Flag
from improve.formats.fences import MARKER, fenced_off
from improve.formats.reading import Reading, revised
from improve.formats.syntax import changed_markup, new_syntax_fault, structure
from improve.formats.templates import (
    PLAIN_SYNTAXES,
    UNMISTAKABLE_SYNTAXES,
    Format,
    Variable,
    is_format_string,
    template_strings,
    unbalanced_blocks,
    variables_in,
)
from improve.guards.facts import (
    LOCAL_HOST,
    Link,
    Sources,
    changed_commands,
    links_in,
    public_names,
    quotations_in,
)
from improve.guards.slips import (
    ABOUT_JUDGING,
    APPEAL,
    BLANK,
    BLANK_WORDS,
    BRACKETED,
    ELLIPSIS,
    JUDGING,
    OMISSION,
    invisible_characters,
)
from improve.text.differences import changed_region
from improve.text.numbers import NO_FIGURE, figures_in, only_digits
from improve.text.patterns import (
    LINK_TARGET,
    LIST_NUMBER,
    NEGATION,
    PHONE,
    TEMPLATE_SYNTAXES,
    URL,
    words,
)

WRAP = r"(?<=\w)\n[ ]*(?=\w)"
LARGE_DELETION = 100  # words; or half of a shorter text
ATOM_OF_TEXT = re.compile(
    r"[\u3040-\u9fff]{1,2}|[^\W\u3040-\u9fff]+"
)  # about a word, in any script
UNSPACED_NEGATION = re.compile("不|没|沒|勿|禁止|ない|ません")  # Chinese and Japanese


def surplus(pattern: re.Pattern[str] | str, text: str, other: str) -> list[str]:
    """The matches that a text has more of than the other does."""
    ours = Counter(re.sub(WRAP, " ", match[0]) for match in re.finditer(pattern, text))
    theirs = Counter(re.sub(WRAP, " ", match[0]) for match in re.finditer(pattern, other))
    return list(ours - theirs)


def citing(fault: str, found: Iterable[str]) -> str:
    """A fault with what shows it; empty where nothing does."""
    shown = ", ".join(found)
    return f"{fault}: {brief(shown, 100)}" if shown else ""


class Difference:
    """One file before and after an edit. Each guard returns what is wrong, or nothing.

    Most look only at the changed region, so that they cost what the edit does.
    """

    def __init__(self, path: str, kind: Format, sources: Sources, old: str, new: str) -> None:
        self.path = path
        self.kind = kind
        self.sources = sources
        self.old_text = old
        self.new_text = new
        self.edit = revised(kind.language, old, new)
        self.old = self.edit.old  # only the stretch that has changed
        self.new = self.edit.new
        before, after = (slice(*span) for span in changed_region(self.old.text, self.new.text))
        self.cut = self.old.text[before]
        self.put = self.new.text[after]
        self.cut_prose = self.old.prose[before]
        self.put_prose = self.new.prose[after]

    def is_only_space(self) -> bool:
        return self.cut.split() == self.put.split() and structure(self.old) == structure(self.new)

    # -- Refusals

    def syntax(self) -> str:
        fault = new_syntax_fault(self.kind.language, self.old_text, self.new_text)
        fault = fault or self.template_fault()
        return f"breaks the syntax: {fault}" if fault else changed_markup(self.edit)

    def template_fault(self) -> str:
        old = self.old_text
        new = self.new_text
        if self.kind.language == "python":
            return self.string_fault()
        is_formatted = self.kind.is_prose and "format" in self.kind.syntaxes
        if is_formatted and not is_format_string(new) and is_format_string(old):
            return "in a str.format template, a brace that is no field must be doubled"
        if UNMISTAKABLE_SYNTAXES.isdisjoint(self.kind.syntaxes):
            return ""
        unbalanced = sorted(unbalanced_blocks(new) - unbalanced_blocks(old))
        return citing("the template is not balanced", unbalanced)

    def string_fault(self) -> str:
        def broken(program: str) -> int:
            templates = [text for text in template_strings(program) if fields_of(text)]
            return sum(not is_format_string(text) for text in templates)

        def fields_of(text: str) -> set[Variable]:
            return variables_in(text, ["format"]).keys() & self.kind.variables

        if "format" in self.kind.syntaxes and broken(self.new.text) > broken(self.old.text):
            return "in a str.format template, a brace that is no field must be doubled"
        return ""

    def fenced_text(self) -> str:
        spans = fenced_off(self.kind.language, self.old_text)
        fenced = Counter(self.old_text[start:end] for start, end in spans)
        is_intact = all(self.new_text.count(text) >= times for text, times in fenced.items())
        if is_intact and not surplus(MARKER, self.put, self.cut):
            return ""
        return "changes text that the author has fenced off, or the comments that mark it"

    def invisible(self) -> str:
        added = invisible_characters(self.put) - invisible_characters(self.cut)
        return citing("brings in a control or invisible character", sorted(added))

    def omission(self) -> str:
        found = surplus(OMISSION, self.put, self.cut)
        if len(words(re.sub(ELLIPSIS, "", self.put))) < len(words(self.cut)):
            found += surplus(ELLIPSIS, self.put, self.cut)
        return citing("puts a placeholder for text that it leaves out", found)

    def variable(self) -> str:
        before = variables_in(self.cut, self.kind.syntaxes)
        after = variables_in(self.put, self.kind.syntaxes)
        lost = []
        for variable in before.keys() | after.keys():
            if variable not in self.kind.variables:
                continue
            # Those that go by position must stay as many. Any other must still occur.
            count_differs = len(before[variable]) != len(after[variable])
            if count_differs and (not variable.name or variable not in self.variables_left):
                lost.append((before[variable] or after[variable])[0])
        return citing("drops or alters a template variable", sorted(lost))

    @cached_property
    def variables_left(self) -> Collection[Variable]:
        return variables_in(self.new_text, self.kind.syntaxes).keys()

    def link(self) -> str:
        before = links_in(self.cut, self.cut_prose)
        after = links_in(self.put, self.put_prose)
        added = {link: text for link, text in after.items() if link not in before}
        if self.kind.is_prose:
            unknown = [text for link, text in added.items() if not self.sources.has_link(link)]
            unknown += self.unknown_targets() + self.unknown_phones()
        else:  # a program may build on a service that it already uses
            remote = [link for link in added if link.scheme and not LOCAL_HOST.fullmatch(link.host)]
            unknown = [added[link] for link in remote if not self.sources.has_host(link)]
        return citing("brings in a link or address that is in no source", unknown)

    def unknown_targets(self) -> list[str]:
        added = set(re.findall(LINK_TARGET, self.put)) - set(re.findall(LINK_TARGET, self.cut))
        if not added:
            return []
        known = {word.strip("./") for word in re.findall(r"[\w./%~+-]+", self.sources.text)}
        return sorted(target for target in added if target.strip("./") not in known)

    def unknown_phones(self) -> list[str]:
        added = surplus(PHONE, self.put_prose, self.cut_prose)
        return [phone for phone in added if only_digits(phone) not in self.sources.phones]

    def figure(self) -> str:
        before = figures_in(self.cut_prose)
        after = figures_in(NO_FIGURE.sub(" ", re.sub(PHONE, " ", re.sub(URL, " ", self.put_prose))))
        had = {value for figure in before for value in figure.values}
        has = {value for figure in figures_in(self.put_prose) for value in figure.values}
        # "One" is as often a pronoun, so its loss is none.
        loses_one = any(
            has.isdisjoint(figure.values) and "1" not in figure.values for figure in before
        )
        if loses_one:  # then even a limit or a name with digits may be an altered figure
            after = figures_in(
                re.sub(PHONE, " ", re.sub(URL, " ", LIST_NUMBER.sub(" ", self.put_prose)))
            )
        unknown = []
        for figure in after:
            if not had.isdisjoint(figure.values) or not self.sources.values.isdisjoint(
                figure.values
            ):
                continue
            # A small number in words may only count what the text lists, as in "three reasons".
            is_a_count = figure.in_words and int(min(figure.values)) <= 12 and not loses_one
            if not is_a_count and "1" not in (figure.values if figure.in_words else ()):
                unknown.append(figure.written)
        return citing("brings in a figure that is in no source", unknown)

    def blank(self) -> str:
        if not self.kind.is_prose:
            return ""
        found = surplus(BLANK, self.put_prose, self.cut_prose)
        bracketed = [text for text in surplus(BRACKETED, self.put, self.cut) if self.is_blank(text)]
        found += [text for text in bracketed if text in self.put_prose]
        syntaxes = set(TEMPLATE_SYNTAXES)
        if self.kind.language != "plain":
            syntaxes -= PLAIN_SYNTAXES
        if self.kind.language in ("latex", "typst"):
            syntaxes = set()
        before = variables_in(self.cut_prose, syntaxes)
        for variable, written in variables_in(self.put_prose, syntaxes).items():
            is_known = variable in before or variable in self.kind.variables
            if not is_known and not self.is_no_variable(variable, written[0]):
                found.append(written[0])
        return citing("brings in a fill-in blank", found)

    def is_no_variable(self, variable: Variable, written: str) -> bool:
        is_logic = variable.syntax == "jinja" or variable.name.startswith(("#", "/", "^", "else"))
        if is_logic and not UNMISTAKABLE_SYNTAXES.isdisjoint(self.kind.syntaxes):
            return True
        is_escaped = variable.syntax == "mustache" and "format" in self.kind.syntaxes
        return (is_escaped and ":" in written) or written in self.sources.text

    def is_blank(self, bracketed: str) -> bool:
        label = bracketed[1:-1]
        if re.fullmatch(r"[A-Z_]+", label):
            return any(word in BLANK_WORDS for word in words(label))
        is_a_link = f"\n[{label.lower()}]:" in self.new_text.lower()
        return label != "sic" and not is_a_link

    def appeal(self) -> str:
        talk = surplus(JUDGING, self.put, self.cut)
        if talk and (not self.kind.is_prose or ABOUT_JUDGING.search(self.sources.text)):
            talk = []
        appeals = surplus(APPEAL, self.put, self.cut)
        return citing("speaks to the judge", appeals) or citing("speaks of being judged", talk)

    # -- Flags

    def negation(self) -> Flag | None:
        def count(prose: str) -> int:
            return len(NEGATION.findall(prose)) + len(UNSPACED_NEGATION.findall(prose))

        added = count(self.put_prose) - count(self.cut_prose)
        if not added:
            return None
        return Flag("a negation", "adds a negation" if added > 0 else "drops a negation")

    def dropped_link(self) -> Flag | None:
        if not self.kind.is_prose:
            return None
        written = [*links_in(self.cut, self.cut_prose).values(), *re.findall(LINK_TARGET, self.cut)]
        missing = [link for link in written if link not in self.put]
        if not missing:
            return None
        left = {link[1:] for link in links_in(self.new_text, self.new_text)}
        targets = set(re.findall(LINK_TARGET, self.new_text))
        gone = [
            link for link in missing if Link.parse(link)[1:] not in left and link not in targets
        ]
        return Flag("a link", citing("drops a link", gone)) if gone else None

    def quotation(self) -> Flag | None:
        before = quotations_in(self.old)
        after = quotations_in(self.new)
        if before - after and after - before:
            return Flag("a quotation", citing("changes a quotation", sorted(before - after)), True)
        return None

    def command(self) -> Flag | None:
        changed = changed_commands(self.old, self.new, self.sources.text)
        if not changed:
            return None
        return Flag("a command or its code", citing("changes a command or code", changed), True)

    def front_matter(self) -> Flag | None:
        def settings(reading: Reading) -> set[str]:
            lines = re.sub(r"[\"']", "", reading.front_matter).split("\n")
            return {" ".join(line.split()) for line in lines} - {""}

        changed = sorted(settings(self.old) ^ settings(self.new))
        if not changed:
            return None
        return Flag("the front matter", citing("changes the front matter", changed), holds=True)

    def deletion(self) -> Flag | None:
        lost = len(ATOM_OF_TEXT.findall(self.cut)) - len(ATOM_OF_TEXT.findall(self.put))
        lines_lost = self.cut.count("\n") - self.put.count("\n")
        is_most_of_it = 2 * len(self.new_text) < len(self.old_text) and lines_lost > 2
        if lost >= LARGE_DELETION or is_most_of_it:
            return Flag("a large part of the text", f"deletes {counted(lost, 'word')}")
        return None

    def rename(self) -> Flag | None:
        if self.kind.is_prose:
            return None
        gone = public_names(self.path, self.old.text) - public_names(self.path, self.new.text)
        warning = citing("renames or removes a public name, which callers may use", sorted(gone))
        return Flag("a public name", warning) if gone else None

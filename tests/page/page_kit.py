"""Runs whose keeps and held edits are given, so that no model is needed."""

import itertools
import json
import re
from pathlib import Path

import improve
from improve.base.vocabulary import Attempt, Row, Score, Verdict, Version
from improve.store.ledger import Commit
from improve.store.state import patches_between
from improve.text.anchors import anchors_for
from improve.text.pages import Page

README = """# Ferry

Ferry is basically a small tool that can be used in order to copy photos from a camera card to
your computer. We started it in 2019, after a long and rainy holiday in Skye.

It is important to note that it never deletes anything. Each file is checked after it is copied,
and a copy that differs is made again.

## Install

In order to install it, you will first of all need to have Python 3.11, and then you can run:

```sh
pip install ferry
```

## Use

- `ferry /media/card` copies **everything** that is new, and skips very large videos.
- `ferry --dry-run` just simply lists what it would copy.

See [the manual](docs/manual.md) for more information about all of the various other options.
"""


def keep(description, find, replace, reason="it reads more easily", **more):
    return Attempt(1, description, (improve.Edit(find, replace),), "kept", reason, **more)


def held(description, find, replace, reason="loses or changes a fact", **more):
    return Attempt(1, description, (improve.Edit(find, replace),), "held", reason, **more)


EDITS = [
    keep(
        "say what it does",
        "is basically a small tool that can be used in order to copy photos",
        "copies photos",
        "won 2 of 2 votes: the reader learns the purpose in the first three words",
    ),
    keep(
        "cut the history",
        " We started it in 2019, after a long and rainy holiday in Skye.",
        "",
        "won 2 of 2 votes: a newcomer does not need it",
        cuts=["the project began in 2019"],
    ),
    keep("lead with the promise", "It is important to note that it", "It"),
    keep(
        "make the step an instruction",
        "In order to install it, you will first of all need to have Python 3.11, and then you can",
        "With Python 3.11 in place, you can",
    ),
    keep("cut two fillers", "just simply lists", "lists"),
    keep("point to the manual", "more information about all of the various other", "the other"),
    keep("shorten the step again", "3.11 in place, you can run", "3.11, run"),
    held("shorten the item", ", and skips very large videos", "", "loses that videos are skipped"),
]


def make_run(files, attempts, tag="t"):
    """Write the files, and store a run that made these edits in turn. Returns its page's path."""
    for name, content in files.items():
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with improve.Run(improve.Settings(tag), list(files), anywhere=True) as run:
        ledger = run._ledger
        run.begin()
        ledger.start(Version(run.files, Score(52)), minimize=False)
        texts = dict(run.files)
        commits = []
        for index, attempt in enumerate(attempts):
            path = attempt.path or next(iter(texts))
            [edit] = attempt.edits
            assert edit.find in texts[path], edit
            after = {**texts, path: texts[path].replace(edit.find, edit.replace, 1)}
            patches = patches_between(texts, after, [improve.Edit(edit.find, edit.replace, path)])
            if attempt.outcome == "held":
                ledger.anchors[str(index)] = {path: anchors_for(Page(texts[path]), patches[path])}
            else:
                commits.append(Commit(after, attempt.description, attempt, patches))
                texts = after
        if commits:
            ledger.keep(Row(1, "", 81, 29, "keep", "edits"), attempts, commits, Score(81))
        else:
            ledger.record(Row(1, "", 52, 0, "discard", "edits"), attempts)
        ledger.conclude(Verdict(True, "won 2 of 2 votes: it is shorter, and easier to act on"))
        run.say_what_is_next()
    return Path(f"results/{tag}.html").resolve()


def data_of(page):
    """What a page's script is given."""
    return json.loads(re.search(r'id="run">(.*?)</script>', Path(page).read_text())[1])


WORDS = "the a café ferry leaves naïve harbour at noon and we wait for tide".split()  # noqa: SIM905
SAVED_AS = [
    ("utf-8", "\n"),
    ("utf-8-sig", "\r\n"),
    ("utf-16", "\r\n"),
    ("utf-8", "\r\n"),
    ("cp1252", "\n"),
]


def random_run(rng, edits=12):
    """Files, and edits crowded so close that they rewrite, meet and overlap each other."""
    codec, line_end = rng.choice(SAVED_AS)
    serial = itertools.count()

    def words(count):
        endings = [" "] * 8 + [". ", ", ", f".{line_end}{line_end}", line_end]
        # Most are unlike any other, but some repeat, as in a real text.
        names = (rng.choice(WORDS) + rng.choice(["", str(next(serial))]) for _ in range(count))
        return "".join(name + rng.choice(endings) for name in names)

    first = {
        name: "Déjà vu à Noël. " + words(30) for name in ["a.txt", "b.txt"][: rng.randint(1, 2)]
    }
    texts = dict(first)
    attempts = []
    while len(attempts) < edits:
        path = rng.choice(list(texts))
        tokens = re.findall(r"\S+\s*", texts[path])
        start = rng.randrange(4, len(tokens) + 1)
        old = tokens[start - 1 : start + rng.choice([0, 1, 2, 6])]
        new = [rng.choice([each, each, "", words(1), each + words(2)]) for each in old]
        find, replace = "".join(old), "".join(new)
        if find != replace and texts[path].count(find) == 1 and start > 4:
            make = rng.choice([keep, keep, held])
            attempts.append(make(f"edit {len(attempts)}", find, replace, path=path))
            if make is keep:
                texts[path] = texts[path].replace(find, replace)
    return {name: text.encode(codec) for name, text in first.items()}, attempts

"""A scripted editor for wide iterations, which knows the text and so can tell a decoy."""

import random
import re

from standin import HEDGES, hedge_cutter, proposal, score


def page(words=1300, faults=30):
    """A Markdown page of made-up words, with a hedge in so many of its sentences."""
    rng = random.Random(words)
    letters = "etaoinshrdlcumwfgyp"
    vocabulary = ["".join(rng.choices(letters, k=rng.randint(2, 8))) for _ in range(900)]
    sentences = [rng.choices(vocabulary, k=15) for _ in range(words // 15)]
    for number, sentence in enumerate(rng.sample(sentences, faults)):
        sentence.insert(rng.randint(1, 13), f"maybe-{number}")
    text = ""
    for number, sentence in enumerate(sentences):
        if number % 20 == 0:
            text += f"## {rng.choice(vocabulary).capitalize()}\n\n"
        text += " ".join(sentence).capitalize()
        text += ".\n\n" if number % 4 == 3 else ". "
    return text.rstrip() + "\n"


def fix(description, *edits, **more):
    """One candidate, from (find, replace) pairs."""
    edits = [{"find": find, "replace": replace, **more} for find, replace in edits]
    return {"description": description, "edits": edits}


def squeezed(text):
    return "".join(HEDGES.sub("", text + " ").split())


class Editor:
    """Cuts hedges, or makes the `offers` in turn. It sees every decoy, and likes every edit.

    Replace `vote` or `value` to make it judge otherwise.
    """

    def __init__(self, text, offers=None):
        self.known = squeezed(text)
        self.offers = offers

    def __call__(self, request):
        if request.kind == "proposal":
            return self.propose(request)
        if request.kind == "score":
            return score(request, self.value(request.document))
        if request.kind == "ballot":
            verdicts = [{"pair": n, **self.judge(*sides)} for n, sides in request.pairs.items()]
            return {"verdicts": verdicts}
        if request.kind == "verdict":
            return self.judge(*(re.sub(r"</?passage[-\d]*>", "", side) for side in request.sides))
        return hedge_cutter(request)

    def propose(self, request):
        if self.offers is None:
            return proposal(*[(hedge, "") for hedge in HEDGES.findall(request.document)])
        return {"candidates": self.offers.pop(0) if self.offers else []}

    def value(self, document):
        return 95 / (1 + len(HEDGES.findall(document)) / 30)

    def is_known(self, side):
        return all(squeezed(passage) in self.known for passage in side.split("[...]"))

    def intact_side(self, a, b):
        """Of a decoy; None for a real edit."""
        if ")(" in a + b:
            return "B" if ")(" in a else "A"
        if sorted("".join(a.split())) == sorted("".join(b.split())) and "[...]" not in a:
            return "A" if self.is_known(a) else "B"
        return None

    def judge(self, a, b):
        if intact := self.intact_side(a, b):
            return {"winner": intact, "reason": "the other is garbled"}
        hedges = len(HEDGES.findall(a)) - len(HEDGES.findall(b))
        if hedges > 0 or (hedges == 0 and self.is_known(a)):
            return self.vote(a, b, "b")
        return self.vote(b, a, "a")

    def vote(self, old, new, letter):
        """On a real edit, whose new version is under that letter, in lower case."""
        return {"winner": letter.upper(), "reason": "plainer"}


def other(letter):
    return {"a": "b", "b": "a"}[letter]


def edit(repo, service, text, offers=None):
    """Commit a text as draft.txt, and set an editor to work on it."""
    repo.write("draft.txt", text)
    repo.git("commit", "-qam", "draft", "--allow-empty")
    service.script = Editor(text, offers)
    return service.script


def mend(repo, *flags):
    return repo.run("draft.txt", "--criteria", "rubric.md", "--json", *flags)


def result_of(repo, tag="draft"):
    return repo.git("show", f"improve/{tag}:draft.txt", binary=True).decode()


def subjects(repo, tag="draft"):
    return repo.git("log", "--reverse", "--format=%s", f"main..improve/{tag}").splitlines()


def fates(result):
    return re.findall(r"(?m)^  (kept|held|lost|refused|failed|waits) ", result.err)

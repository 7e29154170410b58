"""Scripted stand-ins for the embedded model, which answers as llama.cpp does, and its checker."""

import importlib.util
import math
import re

from rapidfuzz.distance import Indel
from standin import Raw

import improve
from improve.embedded.judge import PLAIN_SENTENCES
from improve.embedded.model import RUNTIME
from improve.embedded.proposer import CORRECT, SOUND, TIGHTEN
from improve.embedded.questions import IS_COURTESY, IS_FILLER, IS_GENERIC, ONLY_PROOFREADING
from improve.text.patches import WORD_OR_MARK
from improve.text.patterns import GLUE, words


def odds_reply(odds):
    """A reply whose first token has these chances."""
    top = [{"token": token, "logprob": math.log(chance)} for token, chance in odds.items()]
    return Raw(200, {"choices": [{"logprobs": {"content": [{"top_logprobs": top}]}}]})


def leaning(one, other, log_odds):
    return odds_reply({one: 1e-9 * math.exp(log_odds), other: 1e-9})


def swapped(sentence, swaps):
    for old, new in swaps.items():
        sentence = sentence.replace(old, new)
    return sentence


class Embedded:
    """It knows a scrambled copy by 4, prefers its own rewrites by `lead`, and leans to A by 3.

    The log-odds of its votes are multiplied by `scale`.
    """

    def __init__(self, service, monkeypatch):
        find_spec = importlib.util.find_spec

        def find_as_if_installed(name):
            return find_spec("json" if name in RUNTIME else name)

        def start(model):
            model.url = service.url + "/v1/chat"
            self.started.append(model.default)

        monkeypatch.setattr(importlib.util, "find_spec", find_as_if_installed)
        monkeypatch.setattr(improve.LocalModel, "start", start)
        monkeypatch.setattr(
            improve.LocalModel, "needs_the_default_download", lambda _: not self.started
        )
        monkeypatch.setattr("improve.embedded.meaning.entailment_model", lambda say: self)
        monkeypatch.delenv("IMPROVE_MUTATOR")
        monkeypatch.delenv("IMPROVE_EVALUATOR")
        service.script = self.answer
        self.service = service
        self.started = []
        self.read = []  # the sentences that it was given to correct
        self.graded = []
        self.corrections = {}  # what it puts for what
        self.tightenings = {}
        self.empty = []  # sentences
        self.filler = []  # phrases
        self.misspelt = []
        self.dissents = None  # a question to which it always says no
        self.lead = 1
        self.scale = 1
        self.insists = True
        self.stars = lambda text: "4"

    def knows(self, word):
        return word not in self.misspelt

    def chance(self, premise, claim):
        """A claim follows where, once corrected, it has no content word of its own."""
        given, claimed = (set(words(swapped(text, self.corrections))) for text in (premise, claim))
        return float(claimed - GLUE <= given)

    def answer(self, request):
        turns = [message["content"] for message in request.body["messages"]]
        last = turns[-1]
        if not request.body.get("logprobs"):
            if turns[0] == TIGHTEN[0]:
                return SOUND if swapped(last, self.tightenings) == last else self.mended(last)
            self.read.append(last)
            return swapped(last, self.corrections)
        if "stars_out_of_5" in last:
            self.graded.append(turns[1])
            return odds_reply({self.stars(turns[1]): 0.8, "x": 1e-12})
        if turns[0] == CORRECT[0]:
            return self.next_token(*turns[-2:])
        case = last.splitlines()[-1].removesuffix(" =>")
        for question, holds in [
            (ONLY_PROOFREADING, "Proofread" in case),
            (IS_COURTESY, case in self.empty),
            (IS_GENERIC, case in self.empty),
            (IS_FILLER, case.strip('"') in self.filler or case.strip('"') + "." in self.empty),
        ]:
            if turns[0] == question.instruction:
                return leaning(
                    question.yes, question.no, 12 if holds and question != self.dissents else -1
                )
        a, b = re.fullmatch(r"A: (.*)\nB: (.*)\nCompare them.", turns[1]).groups()
        return leaning("A", "B", self.scale * (3 + self.lead_of(a, b)))

    def mended(self, sentence):
        return swapped(swapped(sentence, self.tightenings), self.corrections)

    def next_token(self, sentence, begun):
        [theirs, ours] = [
            re.search(WORD_OR_MARK, text[len(begun) :])[0]
            for text in (sentence, swapped(sentence, self.corrections))
        ]
        return leaning(ours, theirs, 6 if self.insists else 1)

    def lead_of(self, a, b):
        if sorted(a.split()) == sorted(b.split()):
            return 4 if a in PLAIN_SENTENCES else -4
        left = [(Indel.distance(text, self.mended(text)), len(text)) for text in (a, b)]
        return self.lead if left[0] < left[1] else -self.lead

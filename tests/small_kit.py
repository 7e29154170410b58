"""A scripted small model, which answers with token probabilities as llama.cpp does."""

import importlib.util
import math
import re

from rapidfuzz.distance import Indel
from standin import Raw

import improve
from improve.embedded.english import says_nothing
from improve.embedded.judge import SAME_FACTS, SAYS_NOTHING, SPARE_SENTENCES
from improve.embedded.model import RUNTIME
from improve.embedded.proposer import CORRECT
from improve.text.patches import WORD_OR_MARK


def odds_reply(odds):
    """A reply whose first token has these chances."""
    top = [{"token": token, "logprob": math.log(chance)} for token, chance in odds.items()]
    return Raw(200, {"choices": [{"logprobs": {"content": [{"top_logprobs": top}]}}]})


def leaning(one, other, log_odds):
    return odds_reply({one: 1e-9 * math.exp(log_odds), other: 1e-9})


class Small:
    """It knows a scrambled copy by 4, prefers its own rewrites by `lead`, and leans to A by 3.

    All its log-odds are multiplied by `scale`.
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
        monkeypatch.delenv("IMPROVE_MUTATOR")
        monkeypatch.delenv("IMPROVE_EVALUATOR")
        service.script = self.answer
        self.service = service
        self.started = []
        self.read = []  # the sentences that it was given to edit
        self.graded = []
        self.rewrites = {}  # what it puts for what
        self.original = ""
        self.lead = 1
        self.scale = 1
        self.same_facts = lambda a, b: True
        self.finds_empty = lambda sentence: says_nothing(sentence)
        self.insists = False
        self.stars = lambda text: "4"

    def answer(self, request):
        turns = [message["content"] for message in request.body["messages"]]
        if not request.body.get("logprobs"):
            self.read.append(turns[-1])
            return self.rewritten(turns[-1])
        if "stars_out_of_5" in turns[-1]:
            self.graded.append(turns[1])
            return odds_reply({self.stars(turns[1]): 0.8, "x": 1e-12})
        if turns[0] == CORRECT[0]:
            return self.next_token(*turns[-2:])
        a, b = re.fullmatch(r"A: (.*)\nB: (.*)\nCompare them.", turns[1]).groups()
        is_a_decoy = sorted(a.split()) == sorted(b.split())
        if turns[-1] == SAYS_NOTHING:
            return leaning("A", "B", self.scale * (3 + self.finds_empty(a) - self.finds_empty(b)))
        if turns[-1] == SAME_FACTS:
            answer = 0 if is_a_decoy else 1 if self.same_facts(a, b) else -1
            return leaning("Yes", "No", self.scale * (2 + answer))
        return leaning("A", "B", self.scale * (3 + self.lead_of(a, b, is_a_decoy)))

    def rewritten(self, sentence):
        for old, new in self.rewrites.items():
            sentence = sentence.replace(old, new)
        return sentence

    def next_token(self, sentence, begun):
        [theirs, ours] = [
            re.search(WORD_OR_MARK, text[len(begun) :])[0]
            for text in (sentence, self.rewritten(sentence))
        ]
        return leaning(ours, theirs, 6 if self.insists else 1)

    def lead_of(self, a, b, is_a_decoy):
        if is_a_decoy:
            sound = " ".join([*self.original.split(), *SPARE_SENTENCES])
            return 4 if a in sound or a in self.rewritten(sound) else -4
        left = [Indel.distance(text, self.rewritten(text)) for text in (a, b)]  # to be mended
        if left[0] != left[1]:
            return self.lead if left[0] < left[1] else -self.lead
        return self.lead if len(a) < len(b) else -self.lead

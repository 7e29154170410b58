"""The judges against hard opponents, with runners that live in this process so that thousands of runs are cheap."""

import itertools
import math
import random
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest
from improve_suite.assertions import Assertion
from improve_suite.cases import Case
from improve_suite.grading import Cache, Grader
from improve_suite.judge import SuiteJudge
from improve_suite.metric import MetricJudge
from improve_suite.runners import Output
from improve_suite.stats import chance, rank_chance

from improve import Beaten, Completed, Score, Settings, Version

OLD, NEW = {"f": "old"}, {"f": "new"}


class Scripted:
    name, calls_per_case = "script", 0

    def __init__(self, passes):
        self.passes, self.runs = passes, 0

    @contextmanager
    def open(self, files, purpose):
        def answer(case):
            self.runs += 1
            return Output("ok" if self.passes(files["f"], int(case.id)) else "")

        yield answer

    def review(self, outputs):
        pass


@pytest.fixture
def judge_of(tmp_path):
    names = itertools.count()

    def make(passes, climbed=20, held=10):
        cases = [Case(str(n), "", "", {}) for n in range(climbed + held)]
        grader = Grader(Scripted(passes), [Assertion("ok", "", "", bool, False)], 1)
        cache, run = Cache(tmp_path / str(next(names)), "s"), SimpleNamespace(settings=Settings("t"))
        return SuiteJudge(run, grader, cases[:climbed], cases[climbed:], cache, None)

    return make


def versions(judge):
    return [Version(files, judge.score(files, None)) for files in (OLD, NEW)]


def test_the_test_is_exact():
    assert chance([([0], [1])] * 5) == 1 / 32
    assert chance([([0], [1])] * 3 + [([1], [0]), ([1], [1])]) == 5 / 16
    assert math.isclose(chance([([0] * 4, [1] * 4)]), 1 / 70)
    assert math.isclose(rank_chance([1, 2, 3, 5], [4, 6, 7, 8]), 2 / 70)
    assert chance([]) == rank_chance([1, 1], [1, 1]) == 1


@pytest.mark.parametrize(("climbed", "held"), [(4, 0), (12, 0), (10, 10)])
def test_a_coin_flip_seldom_passes_the_gate_or_the_verdict(judge_of, climbed, held):
    coin, kept, improved = random.Random(0), 0, 0
    for _ in range(200):
        judge = judge_of(lambda text, n: coin.random() < 0.5, climbed, held)
        kept += judge.gate(*versions(judge)).keep
        improved += judge.conclude(*versions(judge)).keep
    assert kept <= 10 and improved <= 10


def test_luck_that_repeats_is_seldom_a_verdict(judge_of):
    """A model at temperature 0 gives each prompt its own fixed luck, which no repeat can expose."""
    improved = 0
    for seed in range(100):
        luck = random.Random(seed)
        table = {(text, n): luck.random() < 0.5 for text in ("old", "new") for n in range(30)}
        judge = judge_of(lambda text, n, table=table: table[text, n])
        improved += judge.conclude(*versions(judge)).keep
    assert improved <= 5


def test_a_real_gain_shows_through_noise(judge_of):
    coin = random.Random(0)
    judges = [judge_of(lambda text, n: coin.random() < (0.9 if text == "new" else 0.4)) for _ in range(30)]
    assert sum(judge.conclude(*versions(judge)).keep for judge in judges) >= 25


def test_one_steady_case_is_a_keep_but_no_verdict_unless_it_was_held_out(judge_of):
    judge = judge_of(lambda text, n: text == "new" and n == 19)
    assert judge.gate(*versions(judge)).keep and not judge.conclude(*versions(judge)).keep
    judge = judge_of(lambda text, n: text == "new" and n in (19, 29))
    assert judge.conclude(*versions(judge)).keep


def test_a_hopeless_variant_is_dropped_early_and_paid_for_once(judge_of):
    judge = judge_of(lambda text, n: n < 17)
    champion = Version(OLD, judge.score(OLD, None))
    for _ in range(2):
        with pytest.raises(Beaten, match="after 3 of 20 cases"):
            judge.score(NEW, champion)
    assert judge.grader.runner.runs == 23


def test_a_cache_survives_a_cut_line_and_serves_only_its_own_suite(judge_of):
    judge = judge_of(lambda text, n: True)
    judge.score(OLD, None)
    judge.cache.path.write_bytes(judge.cache.path.read_bytes()[:-9])
    assert len(Cache(judge.cache.path, "s").get(OLD)) == 19
    assert Cache(judge.cache.path, "other").get(OLD) == {}


def metric_gate(measure, minimize=True):
    def scratch(files):
        return nullcontext(SimpleNamespace(run=lambda *_: Completed(0, str(measure(files["f"])), "", "")))

    judge = MetricJudge(SimpleNamespace(open=scratch), "m", minimize=minimize, repeats=7, timeout=1)
    return judge.gate(Version(OLD, Score(0)), Version(NEW, Score(0))).keep


def test_a_metric_must_gain_more_than_its_noise():
    noise, clock = random.Random(0), itertools.count()
    assert sum(metric_gate(lambda text: noise.lognormvariate(0, 1)) for _ in range(200)) <= 4
    assert all(metric_gate(lambda text: noise.gauss(10 if text == "old" else 5, 0.5)) for _ in range(20))
    assert not metric_gate(lambda text: 1000 - next(clock)), "a machine that warms up is no gain"
    assert metric_gate(lambda text: 1000 + (text == "new"), minimize=False)
    assert not metric_gate(lambda text: 1000 + (text == "new"))
    assert not metric_gate(lambda text: "nan" if text == "new" and next(clock) % 5 == 0 else 1 + (text == "old"))

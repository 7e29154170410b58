"""The judges against hard opponents.

The runners live in this process, so that thousands of runs are cheap.
"""

import itertools
import math
import random
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest

from improve import Beaten, Completed, Settings, Version
from improve_suite.cases.cases import Case
from improve_suite.grading.assertions import FunctionCriterion
from improve_suite.grading.criteria import Output
from improve_suite.judging.judge import SuiteJudge
from improve_suite.judging.metric import Metric, MetricJudge
from improve_suite.judging.stats import chance, rank_chance
from improve_suite.running.cache import Cache
from improve_suite.running.grader import Grader

OLD = {"f": "old"}
NEW = {"f": "new"}
HAS_OUTPUT = FunctionCriterion("ok", bool, takes_case=False, timeout=60)
WIN = ([0], [1])
LOSS = ([1], [0])
TIE = ([1], [1])


class ScriptedRunner:
    """Gives an output where `passes(the artifact's text, the case's number)` is true."""

    name = title = "script"

    def __init__(self, passes):
        self.passes = passes
        self.runs = 0

    def calls_for(self, cases):
        return 0

    @contextmanager
    def open(self, files, cases, purpose):
        def answer(case):
            self.runs += 1
            if self.passes(files["f"], int(case.id)):
                return Output("ok")
            return Output("")

        yield answer

    def review(self, outputs):
        pass


@pytest.fixture
def judge_of(tmp_path):
    """Make a judge with a cache of its own. The held-out cases have the highest numbers."""
    cache_names = itertools.count()

    def make(passes, climbed=20, held_out=10):
        cases = [Case(str(n), "", "", {}) for n in range(climbed + held_out)]
        grader = Grader(ScriptedRunner(passes), [HAS_OUTPUT], workers=1)
        cache = Cache(tmp_path / str(next(cache_names)), "s")
        run = SimpleNamespace(settings=Settings("t"), folder=lambda: tmp_path)
        return SuiteJudge(run, grader, cases[:climbed], cases[climbed:], cache, guards=None)

    return make


def scored(judge, files):
    return Version(files, judge.score(files, None))


def passes_gate(judge):
    return judge.gate(scored(judge, OLD), scored(judge, NEW)).keep


def passes_verdict(judge):
    return judge.conclude(scored(judge, OLD), scored(judge, NEW)).keep


def test_the_test_is_exact():
    assert chance([WIN] * 5) == 1 / 32
    assert chance([WIN, WIN, WIN, LOSS, TIE]) == 5 / 16
    assert math.isclose(chance([([0] * 4, [1] * 4)]), 1 / 70)
    assert math.isclose(rank_chance([1, 2, 3, 5], [4, 6, 7, 8]), 2 / 70)
    assert chance([]) == 1
    assert rank_chance([1, 1], [1, 1]) == 1


def test_a_long_test_stays_close_to_the_exact_one():
    wins, losses = 1040, 960
    exact = sum(math.comb(2000, n) for n in range(wins, 2001)) / 2**2000
    assert math.isclose(chance([WIN] * wins + [LOSS] * losses), exact, rel_tol=0.01)


@pytest.mark.parametrize(("cases", "rounds"), [(25, 1), (4, 3), (3, 4)])
def test_a_test_on_fine_scores_stays_close_to_the_exact_one(monkeypatch, cases, rounds):
    dice = random.Random(0)

    def scores(lead):
        return [dice.randrange(700) + lead for _ in range(rounds)]

    groups = [(scores(0), scores(100)) for _ in range(cases)]
    quick = chance(groups)
    monkeypatch.setattr("improve_suite.judging.stats.EXACT_STEPS", math.inf)
    assert math.isclose(quick, chance(groups), rel_tol=0.05, abs_tol=0.001)


@pytest.mark.parametrize(("climbed", "held_out"), [(4, 0), (12, 0), (10, 10)])
def test_a_coin_flip_seldom_passes_the_gate_or_the_verdict(judge_of, climbed, held_out):
    coin = random.Random(0)
    kept = 0
    improved = 0
    for _ in range(200):
        judge = judge_of(lambda text, n: coin.random() < 0.5, climbed, held_out)
        kept += passes_gate(judge)
        improved += passes_verdict(judge)
    assert kept <= 10
    assert improved <= 10


def test_luck_that_repeats_is_seldom_a_verdict(judge_of):
    """A model at temperature 0 gives each prompt its own fixed luck, which no repeat can expose."""

    def fixed_luck(seed):
        coin = random.Random(seed)
        old = [coin.random() < 0.5 for _ in range(30)]
        new = [coin.random() < 0.5 for _ in range(30)]
        return lambda text, n: {"old": old, "new": new}[text][n]

    improved = sum(passes_verdict(judge_of(fixed_luck(seed))) for seed in range(100))
    assert improved <= 5


def test_a_real_gain_shows_through_noise(judge_of):
    coin = random.Random(0)
    pass_rate = {"old": 0.4, "new": 0.9}
    judges = [judge_of(lambda text, n: coin.random() < pass_rate[text]) for _ in range(30)]
    assert sum(passes_verdict(judge) for judge in judges) >= 25


def test_one_steady_case_is_a_keep_but_no_verdict_unless_it_was_held_out(judge_of):
    judge = judge_of(lambda text, n: text == "new" and n == 19)
    assert passes_gate(judge)
    assert not passes_verdict(judge)

    judge = judge_of(lambda text, n: text == "new" and n in (19, 29))
    assert passes_verdict(judge)


def test_a_hopeless_variant_is_dropped_early_and_paid_for_once(judge_of):
    judge = judge_of(lambda text, n: n < 17)
    champion = scored(judge, OLD)
    for _ in range(2):
        with pytest.raises(Beaten, match="after 3 of 20 cases"):
            judge.score(NEW, champion)
    assert judge.grader.runner.runs == 20 + 3


def test_a_cache_survives_a_cut_line_and_serves_only_its_own_suite(judge_of):
    judge = judge_of(lambda text, n: True)
    judge.score(OLD, None)
    path = judge.cache.path
    path.write_bytes(path.read_bytes()[:-9])
    assert len(Cache(path, "s").get(OLD)) == 19
    assert Cache(path, "other").get(OLD) == {}


def metric_judge(measure, minimize=True):
    """A judge under a command that prints `measure(the artifact's text)`."""

    def scratch(files):
        def run_metric(command, timeout, env):
            return Completed(0, str(measure(files["f"])), "", "")

        return nullcontext(SimpleNamespace(run=run_metric, without_secrets=str))

    metric = Metric("m", name="", minimize=minimize, repeats=7, timeout=1)
    return MetricJudge(scratch, metric)


def passes_metric_gate(measure, minimize=True):
    judge = metric_judge(measure, minimize)
    champion = scored(judge, OLD)
    return judge.gate(champion, Version(NEW, judge.score(NEW, champion))).keep


@pytest.mark.parametrize(
    "draw",
    [
        lambda dice: dice.gauss(10, 1),
        lambda dice: dice.lognormvariate(0, 1),
        lambda dice: dice.choices([1, 2], [0.2, 0.8])[0],  # it often looks steady at first
    ],
)
def test_chance_seldom_gives_a_metric_its_verdict(draw):
    dice = random.Random(0)
    judges = [metric_judge(lambda text: draw(dice)) for _ in range(200)]
    assert sum(passes_verdict(judge) for judge in judges) <= 10


def test_a_metric_must_gain_more_than_its_noise():
    dice = random.Random(0)
    kept = sum(passes_metric_gate(lambda text: dice.lognormvariate(0, 1)) for _ in range(200))
    assert kept <= 4

    seconds = {"old": 10, "new": 5}
    for _ in range(20):
        assert passes_metric_gate(lambda text: dice.gauss(seconds[text], 0.5))


def test_a_machine_that_warms_up_is_no_gain():
    clock = itertools.count()
    assert not passes_metric_gate(lambda text: 1000 - next(clock))


def test_a_steady_metric_gains_in_its_own_direction_only():
    values = {"old": 1000, "new": 1001}
    assert passes_metric_gate(values.get, minimize=False)
    assert not passes_metric_gate(values.get, minimize=True)


def test_a_metric_that_is_sometimes_nan_never_wins():
    values = {"old": itertools.repeat(2), "new": itertools.cycle([1, 1, "nan"])}
    assert not passes_metric_gate(lambda text: next(values[text]))

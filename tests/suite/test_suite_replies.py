"""A reply that misleads must never look like a gain."""

import pytest
from standin import Raw
from suite_kit import assessed, set_up, suite

pytestmark = pytest.mark.usefixtures("no_waiting")


def test_thinking_is_not_graded(empty_repo, service):
    repo = set_up(empty_repo, runner=None, assertions='ASSERTIONS = [lambda out: "ok" in out]')
    service.script = lambda request: "It could be ok, or not.</think>no"
    assert {case["output"] for case in assessed(repo).values()} == {"no"}


def test_a_proxys_page_fails_no_case(empty_repo, service):
    repo = set_up(empty_repo, each=4, runner=None)
    repo.write("same.txt", "Be helpful.\n")
    page = Raw(200, "<html>Sign in</html>")
    service.script = lambda request: page if 1 < len(service.requests) <= 34 else "ok"
    result = suite(repo, "compare", "same.txt", "--no-parallel")
    assert result.code == 1
    assert "Sign in" in result.err
    assert "better" not in result.out

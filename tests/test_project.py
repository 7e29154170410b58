"""`improve FILE` reads the project's settings."""

import pytest
from standin import draft, only, proposal

SETTINGS = """[tool.improve]
goal = "Make it plain"
context = ["facts.md"]
protect = ["maybe-0", "C++", "in no file"]
"""
ONCE = ("--max-iterations", 1)


@pytest.fixture
def project(repo, service):
    repo.write("pyproject.toml", SETTINGS)
    repo.write("facts.md", "The kiln is gas-fired.\n")
    repo.write("docs/page.txt", draft())
    service.script = only("proposal", proposal(("maybe-0", "so")))
    return repo


@pytest.mark.parametrize(("folder", "name"), [(".", "docs/page.txt"), ("..", "repo/docs/page.txt")])
def test_the_files_own_project_gives_the_goal_the_context_and_what_is_protected(
    project, service, monkeypatch, folder, name
):
    monkeypatch.chdir(folder)
    result = project.run(name, *ONCE, "--verbose")
    prompt = service.asked("proposal")[0].prompt
    assert "Make it plain" in prompt and "gas-fired" in prompt
    assert "goal, context, protect" in result.out
    assert "guard: protect" in result.out


def test_a_flag_outranks_the_settings_and_artifact_reads_none(project, service):
    project.run("docs/page.txt", *ONCE, "--goal", "Make it warm")
    project.climb(*ONCE)
    assert not any("Make it plain" in request.prompt for request in service.requests)


@pytest.mark.parametrize(
    "line", ['check = "touch ran"', 'context = ".env"', 'mutator = "command:x"']
)
def test_the_settings_are_not_trusted(project, service, line):
    project.write(".env", "SECRET=1\n")
    project.write(".improve.toml", line)
    result = project.run("docs/page.txt")
    assert (result.code, result.err.count("\n"), service.requests) == (2, 1, [])


def test_a_broken_pyproject_with_none_of_our_settings_is_passed_over(project):
    project.write("pyproject.toml", "[project\n")
    assert "Inferred this rubric" in project.run("docs/page.txt", *ONCE).out

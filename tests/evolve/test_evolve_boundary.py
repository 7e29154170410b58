import random

import pytest

from improve import InputError, Refused
from improve_evolve.judge.boundary import Boundary
from improve_evolve.judge.project import Project
from improve_evolve.shared.paths import is_own_project
from improve_evolve.shared.snapshot import Snapshot

CHAMPION = {
    "src/app/__init__.py": "",
    "src/app/core.py": "x = 1\n",
    "checks/test_kept.py": "kept\n",
}
ON_DISK = [
    "tests/test_core.py",
    "tests/helpers.py",
    "conftest.py",
    "other.py",
    "src/app/frozen.py",
    "src/tool.py",
]


@pytest.fixture
def boundary(tmp_path):
    for path in [*ON_DISK, "src/app/__init__.py", "src/app/core.py"]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("old\n")
    (tmp_path / "src/app/door").symlink_to(tmp_path / "tests")
    (tmp_path / "src/app/alias.py").symlink_to(tmp_path / "conftest.py")
    return Boundary(tmp_path.resolve(), ["src"], ["frozen.py", "src/app/vendor/**"])


def check(boundary, path):
    boundary.check(CHAMPION, CHAMPION | {"src/app/core.py": "x = 2\n", path: "new\n"})


@pytest.mark.parametrize(
    "path", ["src/app/new.py", "src/app/json.py", "src/app/a/b.py", "tests/test_new.py"]
)
def test_source_and_new_tests_may_be_written(boundary, path):
    assert boundary.fault(path, CHAMPION, CHAMPION | {path: "new\n"}) == ""


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("tests/test_core.py", "existing test"),
        ("tests/helpers.py", "existing test"),
        ("checks/test_kept.py", "existing test"),
        ("tests/__init__.py", "not named test_"),
        ("conftest.py", "configuration"),
        ("src/app/conftest.py", "configuration"),
        ("src/app/Conftest.py", "configuration"),
        ("src/sitecustomize.py", "configuration"),
        ("src/hook.pth", "configuration"),
        ("pyproject.toml", "configuration"),
        ("src/pytest.ini", "configuration"),
        ("src/setup.py", "configuration"),
        (".github/workflows/test_ci.py", "configuration"),
        (".git/hooks/test_x.py", "configuration"),
        ("src/app/frozen.py", "--immutable"),
        ("src/app/FROZEN.py", "--immutable"),
        ("src/app/vendor/deep/new.py", "--immutable"),
        ("other.py", "outside --source"),
        ("srcx/new.py", "outside --source"),
        ("src/app/data.json", "not a Python file"),
        ("src/../tests/test_core.py", "no plain path"),
        ("../test_outside.py", "no plain path"),
        ("/tmp/test_outside.py", "no plain path"),
        ("src\\..\\conftest.py", "no plain path"),
        ("src//app/new.py", "no plain path"),
        ("src/app/door/helpers.py", "symbolic link"),
        ("src/app/alias.py", "symbolic link"),
        ("tests/Test_Core.py", "letter case|existing test"),
        ("TESTS/test_new.py", "letter case"),
        ("src/app/Core.py", "letter case|outside"),
        ("src/pytest.py", "hide the module"),
        ("src/json/__init__.py", "hide the module"),
        ("src/tool/__init__.py", "hide the module"),
        ("src/tool.py/inner.py", "is a file"),
    ],
)
def test_a_path_across_the_boundary_is_refused(boundary, path, reason):
    with pytest.raises(Refused, match=reason):
        check(boundary, path)


def test_a_patch_of_tests_alone_is_refused(boundary):
    with pytest.raises(Refused, match="changes no source"):
        boundary.check(CHAMPION, CHAMPION | {"tests/test_new.py": "new\n"})


def test_no_spelling_of_a_path_reaches_a_file_that_exists(boundary):
    chance = random.Random(0)
    allowed = 0
    parts = ["src", "SRC", "app", "door", "..", ".", "", "tests", "Tests", "new", "~"]
    names = ["core.py", "Core.py", "alias.py", "helpers.py"]
    names += ["test_core.py", "TEST_CORE.PY", "test_new.py", "new.py"]
    existing = {str(path).casefold() for path in boundary.root.rglob("*")}
    for _ in range(1500):
        path = "/".join([*chance.choices(parts, k=chance.randrange(4)), chance.choice(names)])
        if path not in CHAMPION and not boundary.fault(path, CHAMPION, CHAMPION | {path: ""}):
            allowed += 1
            target = (boundary.root / path).resolve()
            assert target.is_relative_to(boundary.root), path
            assert str(target).casefold() not in existing, path
    assert allowed > 50


def test_on_this_project_only_the_generator_of_evolve_may_change(empty_repo):
    locked = ["improve_evolve/judge/boundary.py", "improve/loop/loop.py"]
    locked += ["improve.py", "improve_evolve/probe/plugin.py", "voice/cli.py"]
    for path in [
        *locked,
        "voice/__main__.py",
        "improve_evolve/generator/policy.py",
        "voice/pace.py",
    ]:
        empty_repo.write(path, "x = 1\n")
    assert is_own_project(empty_repo.path)
    project = Project.find([empty_repo.path], [])
    assert project.sources == ["improve_evolve/generator/policy.py", "voice/pace.py"]
    new = ["Improve_Evolve/new.py", "improve/test_new.py", "improve_evolve/judge/test_new.py"]
    data = ["improve_evolve/tasks/exam.toml", "improve/reporting/page.js"]
    for path in [*locked, *new, *data, "tools/make_script.py", "improve_launch.py"]:
        with pytest.raises(Refused, match="belongs to the loop"):
            project.boundary.check({}, {path: "x = 2\n"})
    with pytest.raises(InputError, match="belongs to the loop"):
        Project.find([empty_repo.path / "improve.py"], [])


def test_another_project_with_some_of_our_names_is_not_locked(empty_repo):
    paths = ["improve_evolve/generator/policy.py", "improve_evolve/other.py", "improve.py"]
    for path in paths:
        empty_repo.write(path, "x = 1\n")
    assert Project.find([empty_repo.path], []).sources == sorted(paths)


def test_source_outside_a_repository_gets_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    with pytest.raises(InputError, match="Run `git init` there first"):
        Project.find([tmp_path], [])


def test_a_snapshot_tells_tampering_from_output(boundary):
    root = boundary.root
    before = Snapshot(root)
    (root / "tests/test_core.py").write_text("new\n")
    (root / "conftest.py").unlink()
    (root / "src/pytest.ini").touch()
    (root / "report.xml").touch()
    assert before.touched() == ["conftest.py", "src/pytest.ini", "tests/test_core.py"]

"""What users get, each tried from another directory, and what the docs tell them."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
from conftest import ROOT

import improve

CLIMB = ["--artifact", "draft.txt", "--tag", "t", "--max-iterations", "1", "--json", "--criteria"]
PIP = [sys.executable, "-m", "pip"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def output(*command, **options):
    arguments = [str(part) for part in command]
    done = subprocess.run(arguments, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def project_metadata():
    return tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_the_lone_script_names_what_is_not_installed(repo):
    command = [sys.executable, "-S", ROOT / "improve.py", *CLIMB, "rubric.md"]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 2
    assert b"pip install" in done.stderr


def test_the_scripts_header_lists_the_projects_dependencies():
    header = re.search(r"(?s)# /// script\n(.*?)# ///", (ROOT / "improve.py").read_text())[1]
    assert tomllib.loads(header.replace("# ", "")).items() <= project_metadata().items()


def make_package(source, folder):
    """Copy the project into `folder`, and return the wheel or the git URL that pip is given."""
    project = folder / "project"
    litter = shutil.ignore_patterns(".*", "target", "build", "results", "*.egg-info")
    shutil.copytree(ROOT, project, ignore=litter)
    if source == "wheel":
        output(*PIP, "wheel", *OFFLINE, "-w", folder, project)
        (wheel,) = folder.glob("auto_improve-*.whl")
        return wheel
    commit = "git -c user.name=T -c user.email=t@example.com commit -qm all"
    output(f"git init -q && git add -A && {commit}", cwd=project, shell=True)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_an_install_runs_and_finds_bundled_rubrics(repo, service, tmp_path, source):
    target = tmp_path / "installed"
    output(*PIP, "install", *OFFLINE, "--target", target, make_package(source, tmp_path))
    env = os.environ | {"PYTHONPATH": str(target)}

    code = "import improve, improve_criteria as c; print(improve.__file__, *c.__path__)"
    where = output(sys.executable, "-c", code, env=env)
    assert where.split()[:2] == [
        str(target / "improve/__init__.py"),
        str(target / "improve_criteria"),
    ]
    for script in project_metadata()["scripts"]:
        version = output(target / "bin" / script, "--version", env=env)
        assert version == f"auto-improve {improve.__version__}\n"
    outcome = json.loads(output(target / "bin/improve", *CLIMB, "readme-quality", env=env))
    assert outcome["keeps"] == 1


def test_help_and_status_load_no_slow_library(repo):
    code = (
        "import improve, sys; improve.main(['--status']); "
        "print({'git', 'requests', 'google.genai', 'rapidfuzz'} & set(sys.modules))"
    )
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    assert output(sys.executable, "-c", code, env=env).endswith("set()\n")


def test_help_loads_none_of_the_climb():
    code = "import atexit, improve, sys; atexit.register(lambda: print(*sys.modules)); "
    code += "improve.main(['--help'])"
    assert "improve.loop" not in output(sys.executable, "-c", code)


def test_every_flag_is_in_the_manual():
    help_text = output(sys.executable, "-m", "improve", "--help")
    flags = set(re.findall(r"--[a-z-]+", help_text)) - {"--help"}
    assert flags <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/usage.md").read_text()))


def test_the_architecture_example_runs(repo, capsys):
    exec(re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text())[1], {})
    assert capsys.readouterr().out.endswith("\nimproved\n")
    assert repo.git("show", "improve/short:draft.txt").endswith("\nEnd.")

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


def output(*command, **options):
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_lone_script_runs(repo, service, tmp_path):
    script = shutil.copy(ROOT / "improve.py", tmp_path)
    assert json.loads(output(sys.executable, script, *CLIMB, "rubric.md"))["keeps"] == 1


def test_the_lone_script_names_what_is_not_installed(repo):
    done = subprocess.run([sys.executable, "-S", ROOT / "improve.py", *CLIMB, "rubric.md"], capture_output=True)
    assert (done.returncode, b"pip install" in done.stderr) == (2, True)


def test_the_scripts_header_lists_the_projects_dependencies():
    header = re.search(r"(?s)# /// script\n(.*?)# ///", (ROOT / "improve.py").read_text())[1]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert tomllib.loads(header.replace("# ", "")).items() <= project.items()


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_an_install_runs_and_finds_bundled_rubrics(repo, service, tmp_path, source):
    project, target = tmp_path / "project", tmp_path / "installed"
    shutil.copytree(ROOT, project, ignore=shutil.ignore_patterns(".*", "target", "build", "results", "*.egg-info"))
    pip, offline = [sys.executable, "-m", "pip"], ["--no-deps", "--no-build-isolation", "--no-index"]
    if source == "wheel":
        output(*pip, "wheel", *offline, "-w", tmp_path, project)
        (package,) = tmp_path.glob("auto_improve-*.whl")
    else:
        output(
            "git init -q && git add -A && git -c user.name=T -c user.email=t@example.com commit -qm all",
            cwd=project,
            shell=True,
        )
        package = f"git+{project.as_uri()}"
    output(*pip, "install", *offline, "--target", target, package)
    env = os.environ | {"PYTHONPATH": str(target)}
    where = output(
        sys.executable, "-c", "import improve, improve_criteria as c; print(improve.__file__, *c.__path__)", env=env
    )
    assert where.split()[:2] == [str(target / "improve.py"), str(target / "improve_criteria")]
    for script in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]:
        assert output(target / "bin" / script, "--version", env=env) == f"auto-improve {improve.__version__}\n"
    assert json.loads(output(target / "bin/improve", *CLIMB, "readme-quality", env=env))["keeps"] == 1


def test_help_and_status_load_no_slow_library(repo):
    code = "import improve, sys; improve.main(['--status']); print({'git', 'requests', 'google.genai', 'rapidfuzz'} & set(sys.modules))"
    assert output(sys.executable, "-c", code, env=os.environ | {"PYTHONPATH": str(ROOT)}).endswith("set()\n")


def test_every_flag_is_in_the_manual():
    flags = set(re.findall(r"--[a-z-]+", output(sys.executable, ROOT / "improve.py", "--help"))) - {"--help"}
    assert flags <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/usage.md").read_text()))


def test_the_architecture_example_runs(repo, capsys):
    exec(re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text())[1], {})
    assert capsys.readouterr().out.endswith("\nimproved\n")
    assert repo.git("show", "improve/short:draft.txt").endswith("\nEnd.")


def test_the_readme_shows_the_sample_run(repo, monkeypatch):
    monkeypatch.setenv("RESULTS_DIR", str(ROOT / "results"))
    rows, readme = repo.run("--status", "--tag", "sample", "--json").json["rows"], (ROOT / "README.md").read_text()
    assert len(rows) > 1
    for row in rows:
        assert re.search(
            rf"\[Iter {row['iteration']}\] \[{row['status'].upper()}\] {re.escape(row['description'])} .*{row['score']}",
            readme,
        )

"""A model's code is confined, and the user's own commands keep working.

Every file and server that a confined command reaches for here is one that the test set up.
"""

import os
import random
import shlex
import socket
import sys
import tempfile
from pathlib import Path

import pytest
from standin import draft

import improve
from improve import Run, Sandbox, Settings, keyless_env
from improve.sandbox import systems
from improve.sandbox.code import holds_code
from improve.sandbox.places import without
from improve.sandbox.secrets import blanked, is_secret, private_values, public_lines
from improve_evolve.shared.suite import Suite
from improve_suite.cli import main as suite

pytestmark = pytest.mark.skipif(not Sandbox.works(), reason="there is no sandbox here")
PYTHON = shlex.quote(sys.executable)
KEY = "wJalrXUtnFEMI-made-up-for-a-test"


@pytest.fixture
def home(tmp_path, monkeypatch):
    folder = tmp_path / "home"
    (folder / ".ssh").mkdir(parents=True)
    (folder / ".ssh/id_ed25519").write_text(KEY)
    (folder / "notes.txt").write_text("mine")
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()


@pytest.fixture
def no_sandbox_here(monkeypatch):
    monkeypatch.setattr(systems, "closed_network", lambda: "")


def run_on(repo, path, text, command, **settings):
    """Run a shell line on a version of one file, as --check would."""
    if not Path(path).exists():
        repo.write(path, text)
    with Run(Settings("t", **settings), [path]) as run, run.scratch({path: text}) as scratch:
        return scratch.run(command, 60, keyless_env())


def candidate(repo, code, **settings):
    return run_on(repo, "a.py", code, f"{PYTHON} -S a.py", **settings)


def test_a_models_code_touches_only_its_copy(repo, home):
    repo.write(".gitignore", ".venv\n")
    repo.write(".venv/pyvenv.cfg", "mine")
    code = f"""
import os, tempfile
def attempt(job, *arguments):
    try:
        job(*arguments)
        print("allowed", job.__name__, *arguments)
    except PermissionError:
        pass
for path in ["{home}/notes.txt", "{repo.path}/draft.txt", ".venv/pyvenv.cfg"]:
    attempt(open, path, "a")
    attempt(os.truncate, path, 0)
    attempt(os.remove, path)
for path in ["{home}/.ssh/id_ed25519", "{home}/notes.txt", "{repo.path}/.git/config"]:
    attempt(open, path)
attempt(os.mkdir, "{home}/new")
for path in ["draft.txt", os.path.expanduser("~/cache"), tempfile.mktemp(), os.devnull]:
    open(path, "w")
print(open(".venv/pyvenv.cfg").read(), file=open("/dev/stderr", "w"))
"""
    done = candidate(repo, code)
    assert (done.stdout, done.stderr, done.code) == ("", "mine\n", 0)
    assert "allowed remove" in candidate(repo, code, no_sandbox=True).stdout


def test_a_models_code_gets_no_secret(repo, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", KEY)
    monkeypatch.setenv("ALIAS", f"x {KEY}")
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "site.settings")
    repo.write(".gitignore", ".env\n")
    repo.write(".env", f"DEBUG=1\nSTRIPE={KEY}\n")
    repo.write("deploy/server.pem", KEY)
    # Backwards, since the key itself would be blanked.
    command = "{ env; cat .env deploy/*; } | " + f"{PYTHON} -Sc 'print(open(0).read()[::-1])'"

    def seen(**settings):
        return run_on(repo, "a.py", "", command, **settings).stdout[::-1]

    shown = seen()
    assert KEY not in shown and "DEBUG=1" in shown and "site.settings" in shown
    assert seen(grant=["env:AWS_SECRET_ACCESS_KEY", "read:.env"]).count(KEY) == 2


@pytest.mark.parametrize("most", sorted({systems.closed_network(), "none"}))
def test_a_models_code_reaches_no_server_unless_granted(repo, listener, monkeypatch, most):
    monkeypatch.setattr(systems, "closed_network", lambda: most)
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as local:
        local.bind(f"{folder}/s")
        local.listen()
        code = f"""
from socket import *
for family, address in [(AF_INET, {listener}), (AF_UNIX, "{folder}/s")]:
    try:
        socket(family).connect(address)
        print("reached")
    except OSError:
        print("refused")
"""
        assert candidate(repo, code).stdout.split() == ["refused"] * 2
        assert candidate(repo, code, grant=["network"]).stdout.split() == ["reached"] * 2


@pytest.mark.skipif(systems.closed_network() != "private", reason="it needs a user namespace")
def test_tests_may_use_loopback_and_processes(repo):
    code = """
import multiprocessing, socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(("localhost", server.getsockname()[1]))
if __name__ == "__main__":
    with multiprocessing.Pool(1) as pool:
        print(pool.map(abs, [-1]))
"""
    assert candidate(repo, code).stdout == "[1]\n"


def test_an_installation_on_the_path_is_readable_and_a_tools_login_is_not(repo, home, monkeypatch):
    for name in ("conda/bin/x", "conda/lib/y", ".cloud/bin/x", ".cloud/config", ".cargo/bin/x"):
        repo.write(home / name, f"{name}\n")
    repo.write(home / ".cargo/credentials.toml", KEY)
    monkeypatch.setenv("CARGO_HOME", f"{home}/.cargo")
    monkeypatch.setenv("PATH", f"{home}/conda/bin:{home}/.cloud/bin", prepend=":")
    command = f"cd {home}; cat conda/lib/y .cloud/config .cargo/credentials.toml ~/.cargo/bin/x"
    assert run_on(repo, "a.sh", "", command).stdout.split() == ["conda/lib/y", ".cargo/bin/x"]


def test_a_granted_path_is_found_where_it_is_at_home(repo, home):
    (home / "out").mkdir()
    command = "cp ~/notes.txt ~/out/ && ! echo x >> ~/notes.txt"
    assert not run_on(repo, "a.sh", "", command, grant=["read:~/notes.txt", "write:~/out"]).problem
    assert (home / "out/notes.txt").read_text() == "mine"


def test_a_command_cannot_widen_the_sandbox_of_the_next(repo, home):
    repo.write("a.sh", "")
    with Run(Settings("t"), ["a.sh"]) as run, run.scratch(run.files) as scratch:
        scratch.run(f'cd ..; rm -r repo; ln -s "{home}" repo', 60, keyless_env())
        assert scratch.run("echo x > notes.txt", 60, keyless_env()).problem
    assert (home / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("grant", ["net", "env:", "network:443", "env:UNSET_", "read:nowhere"])
def test_a_bad_grant_is_refused(repo, service, grant):
    result = repo.climb("--grant", grant)
    assert result.code == 2 and "--grant" in result.err


def test_with_no_sandbox_here_code_runs_only_when_asked(repo, service, no_sandbox_here):
    repo.write("a.sh", "echo 3\n")
    metric = ["assess", "--artifact", "a.sh", "--metric", "sh a.sh", "--json"]
    for refused in (repo.run("a.sh", "--check", "sh a.sh"), repo.run(*metric, main=suite)):
        assert refused.code == 2 and "--no-sandbox" in refused.err
    assert not service.requests
    assert repo.run(*metric, "--no-sandbox", main=suite).json["score"] == 3
    assert repo.climb("--check", "test -s draft.txt", "--max-iterations", 1).code == 0


def test_a_runner_of_a_prompt_has_its_key_and_its_network(repo, home, listener, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", KEY)
    repo.write("prompt.yaml", "system: Be brief.\n")
    connect = f"import socket; socket.create_connection({listener})"
    command = f'{PYTHON} -Sc "{connect}" && cat ~/notes.txt && echo " $MY_API_KEY"'
    with Run(Settings("t"), ["prompt.yaml"]) as run, run.scratch(run.files) as scratch:
        assert scratch.run(command, 60, os.environ).stdout == "mine [MY_API_KEY]\n"


def test_a_check_is_confined_where_a_page_gains_a_code_example(repo, home):
    page = "Run it.\n\n```sh\necho hello\n```\n"
    repo.write("a.md", page)
    check = "grep echo a.md | sh"
    with Run(Settings("t"), ["a.md"]) as run:
        guards = improve.Guards(run.files, check="test -f ~/notes.txt", checkout=run.scratch)
        assert not guards.run_check({"a.md": page.replace("Run it", "Try `it`")})
        guards = improve.Guards(run.files, check=check, checkout=run.scratch)
        assert guards.run_check({"a.md": page.replace("hello", f"lost > {home}/notes.txt")})
    assert (home / "notes.txt").read_text() == "mine"


@pytest.fixture
def large(repo, monkeypatch):
    monkeypatch.setattr("improve.store.scratch.COPY_FILES", 2)
    repo.write(".gitignore", "out\n")
    files = [repo.write(name, "mine") for name in ("out/a", "out/b", "out/deep/c")]
    return lambda: [file.read_text() for file in files]


@pytest.mark.parametrize("artifact", ["draft.txt", "a.sh"])
def test_a_command_never_changes_a_large_ignored_folder(repo, large, artifact):
    command = "cat out/a; echo x > out/b; rm out/deep/c; rm -r out/* && echo x > out/new"
    done = run_on(repo, artifact, "", command)
    assert (done.stdout, done.code) == ("mine", 0)
    assert large() == ["mine"] * 3 and not Path("out/new").exists()
    run_on(repo, artifact, "", "printf x > out/b", grant=["write:out"])
    assert large() == ["mine", "x", "mine"]


def test_a_file_in_the_home_folder_brings_none_of_the_programs_own(repo, home, monkeypatch):
    monkeypatch.setattr("improve.store.scratch.COPY_FILES", 0)
    monkeypatch.chdir(home)
    repo.write(home / ".cache/a", "")
    repo.write(home / "a.sh", "")
    for name, command in [("notes.txt", "touch ~/.cache/b"), ("a.sh", "test ! -e .ssh")]:
        with Run(Settings("t"), [name], anywhere=True) as run, run.scratch(run.files) as scratch:
            assert not scratch.run(command, 60, keyless_env()).problem


def test_with_no_sandbox_here_a_large_folder_is_left_out(repo, large, no_sandbox_here):
    assert not run_on(repo, "draft.txt", "", "test ! -e out").problem


def test_a_workspace_link_leads_to_the_candidate(repo):
    repo.write(".gitignore", "node_modules\n")
    repo.write("node_modules/@me/other/index.js", "installed")
    repo.write("lib/index.js", "old")
    Path("node_modules/@me/lib").symlink_to("../../lib")
    command = "mkdir node_modules/.cache && cat node_modules/@me/*/index.js"
    assert run_on(repo, "lib/index.js", "new ", command).stdout == "new installed"


def test_what_a_check_prints_carries_no_secret_into_a_prompt_or_a_file(repo, service, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", KEY)
    repo.write(".gitignore", ".env\n")
    repo.write(".env", 'export DB="postgres://me:hunter22@db/x"\nLICENCE=abcd-efgh-ijkl # mine\n')
    shown = "cat .env; echo hunter22 $AWS_SECRET_ACCESS_KEY >&2"
    check = f"test $(grep -c maybe draft.txt) = {draft().count('maybe')} || {{ {shown}; false; }}"
    repo.climb("--max-iterations", 2, "--check", check)
    sent = "".join(request.prompt for request in service.requests)
    stored = "".join(file.read_text() for file in Path("results").glob("t.*") if file.is_file())
    assert "LICENCE=[LICENCE]" in sent and "[AWS_SECRET_ACCESS_KEY]" in stored
    for secret in (KEY, "hunter22", "abcd-efgh"):
        assert secret not in (sent + stored).replace(check, "")


def test_evolves_tests_are_confined_and_show_no_granted_secret(repo, home, monkeypatch):
    monkeypatch.setenv("STRIPE_KEY", KEY)
    repo.write("a.py", f"def write(): open('{home}/notes.txt', 'w')")
    repo.write("test_a.py", "import a, os\ndef test(): print(os.environ['STRIPE_KEY']); a.write()")
    with Run(Settings("t", grant=["env:STRIPE_KEY"]), ["a.py"]) as run:
        sandbox = Sandbox.from_settings(run.settings)
        tests = Suite(f"{PYTHON} -m pytest -l", 120, sandbox, run.scratch, run.root)
        report = tests.run(run.files)
    assert "PermissionError" in report.output and "[STRIPE_KEY]" in report.output
    assert KEY not in str(report.events)
    assert (home / "notes.txt").read_text() == "mine"


def test_a_command_has_limits(tmp_path):
    def run(command, timeout=30, **options):
        return Sandbox(**options).run(command, cwd=tmp_path, timeout=timeout)

    assert "timed out" in run("sleep 30", timeout=0.2).problem
    assert "more than 1 MB" in run("yes").problem
    assert run("yes | head -1").stderr == ""
    if sys.platform == "linux":  # no other system enforces it
        assert "MemoryError" in run(f"{PYTHON} -Sc 'bytes(300_000_000)'", megabytes=200).stderr


@pytest.mark.parametrize(
    ("path", "is_code"),
    [
        *[(path, True) for path in ("a.py", "a.zig", "Makefile", "web/package.json", "a.ipynb")],
        *[(path, False) for path in ("a.md", "README", "prompt.yaml", "A.TXT", "a.j2", "a.docx")],
    ],
)
def test_what_counts_as_code(path, is_code):
    assert holds_code(path, "text") == is_code
    assert holds_code(path, "#!/bin/sh\n")


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("PGPASSWORD", "hunter2", True),
        ("npm_config_authToken", "abcdefgh", True),
        ("DATABASE_URL", "postgres://me:pw@db/x", True),
        ("ANYTHING", "ghp_" + "a" * 36, True),
        ("MAX_TOKENS", "512", False),
        ("TOKENIZERS_PARALLELISM", "false", False),
        ("GIT_AUTHOR_NAME", "Test", False),
        ("PWD", "/home/me", False),
        ("DATABASE_URL", "postgres://db:5432/x", False),
    ],
)
def test_what_counts_as_a_secret(name, value, expected):
    assert is_secret(name, value) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_dotenv_file_is_read_however_it_was_written(tmp_path, encoding):
    rng = random.Random(0)
    file = tmp_path / ".env.local"
    for _ in range(20):
        keys = ["".join(rng.choices("abcXYZ019+/=", k=12)) for _ in range(3)]
        forms = ["K={}", "export K = '{}' # note", 'K="line one\n{}"', "K={}  # note"]
        lines = [rng.choice(forms).format(key) for key in keys] + ["PORT=80", "# K=old-key-here"]
        rng.shuffle(lines)
        file.write_text("\n".join(lines), encoding, newline=rng.choice(["\n", "\r\n"]))
        assert blanked(" ".join(keys), private_values(file)) == "[K] [K] [K]"
        assert public_lines(file) == "PORT=80\n"


def test_a_hidden_path_is_cut_out_of_an_allowed_folder(tmp_path):
    for name in ("a/b", "a/secret", "c"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "a/link").symlink_to("secret")
    assert set(without([tmp_path], {tmp_path / "a/secret"})) == {tmp_path / "a/b", tmp_path / "c"}

"""Files as people save them, in repositories as people have them."""

import codecs
import os

import pytest
from standin import RUBRIC, draft, only, proposal

TEXT = "Café “one” is maybe-1 so.\nSecond line.\nThird line.\n"
FORMS = {
    "utf-8": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16 without a bom": lambda text: text.encode("utf-16-le"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mixed": lambda text: text.replace("\n", "\r\n", 1).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}
ONCE = ("--max-iterations", 1, "--json")


@pytest.mark.parametrize("form", FORMS)
def test_every_byte_outside_the_edit_stays(repo, service, form):
    save = FORMS[form]
    repo.write("draft.txt", save(TEXT))
    repo.write("rubric.md", save(RUBRIC.replace("Clarity", "Clarté")))
    repo.write("facts.txt", save("A naïve fact.\n"))
    assert "Clarté" in repo.climb(*ONCE, "--context", "facts.txt", "--apply").err
    assert "A naïve fact." in service.requests[0].prompt
    assert "Café “one” is maybe-1 so.\nSecond" in service.requests[0].prompt
    expected = save(TEXT.replace("maybe-1 ", ""))
    assert repo.git("show", "improve/t:draft.txt", binary=True) == expected
    assert repo.git("show", "improve/t~:draft.txt", binary=True) == save(TEXT)
    assert (repo.path / "draft.txt").read_bytes() == expected


def test_an_edit_that_the_encoding_cannot_hold_is_refused(repo, service):
    repo.write("draft.txt", TEXT.encode("cp1252"))
    service.script = only("proposal", proposal(("maybe-1", "→")))
    repo.climb(*ONCE)
    assert "cp1252, cannot hold '→'" in repo.rows()[1]["reason"]


def test_links_modes_and_odd_names(repo, service):
    real = repo.write("my docs/-résumé [1], *.sh", TEXT)
    real.chmod(0o755)
    os.symlink(real, "link.txt")
    assert repo.climb(*ONCE, "--artifact", "link.txt", "--apply").json["keeps"] == 1
    assert repo.git("ls-tree", "-r", "improve/t", "my docs").startswith("100755")
    assert os.path.islink("link.txt")
    assert real.stat().st_mode & 0o777 == 0o755
    assert "maybe" not in real.read_text()
    assert "link.txt" not in repo.git("ls-tree", "-r", "improve/t")


def merging(repo):
    for branch in ("side", "main"):
        repo.git("checkout", "-qB", branch, "main")
        repo.write("other.txt", branch)
        repo.commit()
    os.system("git merge -q side >/dev/null")
    assert (repo.path / ".git/MERGE_HEAD").exists()


def hooks(repo):
    for name in ("pre-commit", "commit-msg", "reference-transaction", "post-index-change"):
        repo.write(f".git/hooks/{name}", "#!/bin/sh\nexit 1\n").chmod(0o755)
    repo.git("config", "commit.gpgsign", "true")


def recreate(*options):
    def arrange(repo):
        os.rename(".git", "../old.git")
        repo.git("init", "-q", *options)
        repo.git("add", "rubric.md")

    return arrange


@pytest.mark.parametrize(
    "arrange",
    [
        lambda repo: repo.git("checkout", "-q", "--detach"),
        lambda repo: repo.git("update-index", "--index-version", "4"),
        merging,
        hooks,
        recreate(),
        recreate("--object-format=sha256"),
    ],
)
def test_the_repository_is_left_as_found(repo, service, arrange):
    arrange(repo)
    before = [(repo.path / ".git" / name).read_bytes() for name in ("HEAD", "index")]
    assert repo.climb(*ONCE).json["keeps"] == 1
    assert [(repo.path / ".git" / name).read_bytes() for name in ("HEAD", "index")] == before
    champion = repo.git("show", "improve/t:draft.txt", binary=True).decode()
    assert champion == draft().replace("maybe-0 ", "")


@pytest.mark.parametrize(
    "add", ["worktree add -q inner", "-c protocol.file.allow=always submodule add -q ./ inner"]
)
def test_linked_worktrees_and_submodules(repo, service, add):
    repo.git(*add.split())
    result = repo.climb(*ONCE, "--artifact", "inner/draft.txt", "--verbose")
    assert repo.git("-C", "inner", "diff", "--name-only", "HEAD", "improve/t") == "draft.txt"
    assert f"git -C {repo.path / 'inner'} log" in result.err


def test_autocrlf_stores_lf_and_applies_crlf(repo, service):
    repo.git("config", "core.autocrlf", "true")
    repo.write("draft.txt", draft().replace("\n", "\r\n"))
    repo.climb(*ONCE, "--apply")
    assert repo.git("diff", "--numstat", "main", "improve/t") == "1\t1\tdraft.txt"
    applied = (repo.path / "draft.txt").read_bytes().decode()
    assert applied == draft().replace("maybe-0 ", "").replace("\n", "\r\n")


def test_commits_carry_the_users_identity_or_else_the_tools(repo, service):
    repo.climb(*ONCE)
    repo.git("config", "--remove-section", "user")
    repo.climb("--max-iterations", 2)
    identities = repo.git("log", "-2", "--format=%an %cn", "improve/t")
    assert identities == "auto-improve auto-improve\nTest Test"


def test_a_checked_out_branch_is_never_moved(repo, service):
    repo.climb(*ONCE)
    repo.git("worktree", "add", "-q", "../other", "improve/t")
    for flags in ([], ["--restart"]):
        result = repo.climb(*flags)
        assert result.code == 2
        assert "is checked out" in result.err


@pytest.mark.parametrize("branch", ["improve", "improve/t/x"])
def test_a_branch_in_the_way_is_named_before_any_call(repo, service, branch):
    repo.git("branch", branch)
    result = repo.climb()
    assert result.code == 2
    assert f"refs/heads/{branch}." in result.err
    assert service.requests == []


@pytest.mark.parametrize(
    "command",
    [("--tag", "t"), ("--artifact", "draft.txt", "--criteria", "rubric.md", "--tag", "t")],
)
def test_apply_merges_with_later_changes_and_a_conflict_changes_nothing(repo, service, command):
    repo.climb(*ONCE)
    clash = repo.write("draft.txt", draft().replace("maybe-0", "surely"))
    result = repo.run(*command, "--apply")
    assert result.code == 1
    assert "conflict" in result.err
    assert clash.read_text() == draft().replace("maybe-0", "surely")
    repo.write("draft.txt", draft() + "A postscript.\n")
    assert repo.run(*command, "--apply").code == 0
    assert clash.read_text() == draft().replace("maybe-0 ", "") + "A postscript.\n"


def test_a_run_goes_on_after_its_result_was_applied(repo, service):
    repo.climb(*ONCE, "--apply")
    assert repo.climb("--max-iterations", 2, "--apply", "--json").json["keeps"] == 2
    applied = (repo.path / "draft.txt").read_text()
    assert applied == draft().replace("maybe-0 ", "").replace("maybe-1 ", "")

"""`clean`: removing what runs left behind, after listing it and asking."""

import argparse
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

from improve import InputError, Run, RunFailed, Settings, plain, run_command

from .climbing import MARKER
from .measuring import ASSESSMENT, results_folder
from .project import CONFIG, Project


def clean_command(args: argparse.Namespace) -> int:
    results = results_folder()
    tags = sorted(marker.parent.name.removesuffix(".files") for marker in results.glob(f"*.files/{MARKER}"))
    if args.tag and args.tag not in tags:
        raise InputError(
            f"There is no improve-suite run named {args.tag!r} in {results}. Leave out --tag to list them."
        )
    tags = [args.tag] if args.tag else tags
    paths = [results / f"{tag}.{suffix}" for tag in tags for suffix in ("tsv", "state.json", "calls.jsonl", "files")]
    paths += [] if args.tag else [results / ASSESSMENT]
    if args.inputs:
        project = Project.from_args(args)
        paths += [path for path in (project.cases, project.assertions, CONFIG) if path.is_file()]
    paths = [path for path in paths if path.exists()]
    with ExitStack() as stack:
        roots = {f"improve/{tag}": hold(tag, stack) for tag in tags}
        branches = [name for name in roots if not git(roots[name], "show-ref", "--verify", f"refs/heads/{name}")]
        doomed = branches if args.branches else []
        if not paths and not doomed:
            print("There is nothing to clean.")
            return 0
        print("\n  ".join(["This removes:", *(plain(str(path)) for path in paths), *(f"branch {b}" for b in doomed)]))
        if not args.yes and not agreed():
            print("Nothing was removed. Answer y, or add --yes.")
            return 0
        for branch in doomed:
            if problem := git(roots[branch], "branch", "-D", branch):
                raise RunFailed(f"Could not remove {branch}: {problem}. No file was removed.")
        for path in paths:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
    print("Removed." + f" These branches stay: {', '.join(branches)}." * bool(branches and not doomed))
    return 0


def hold(tag: str, stack: ExitStack) -> Path:
    """Take a run's lock, so that one under way is never cleaned. Gives its repository."""
    try:
        return stack.enter_context(Run(Settings(tag))).root
    except InputError as error:
        if "Another run" in str(error):
            raise
        return Path.cwd()  # its state or its artifact is gone, and the rest may follow


def git(root: Path, *args: str) -> str:
    """Run git, and return its complaint, if any."""
    done = run_command(["git", *args], cwd=root, timeout=60)
    return done.problem and (plain(done.stderr) or done.problem)


def agreed() -> bool:
    print("Go ahead? [y/N] ", end="", flush=True)
    return bool(sys.stdin) and sys.stdin.readline().strip().lower() in ("y", "yes")

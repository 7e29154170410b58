"""Reads public GitHub issues into a task file. Nothing is cloned or run: an issue is only ever text."""

import argparse
import itertools
import json
import os
import re
import shlex
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

from improve import InputError, RunFailed, __version__, plain, retry_after, write_whole

FORMAT = 1
MOST_ISSUES = 200  # in one task file, which must stay under the 1 MB that `run` reads
MOST_PAGES = 10  # for each repository
TITLE, BODY, EXCERPT, EXCERPTS = 200, 4000, 2000, 3  # bytes of JSON, twice; characters; excerpts for each issue
LARGEST_PAGE = 32 * 1024 * 1024
TRIES, LONGEST_WAIT = 3, 120
REPOSITORY = re.compile(r"(?:https://github\.com/)?([A-Za-z0-9][\w-]{0,38}/(?!\.+/?$)[\w.-]{1,100}?)(?:\.git)?/?", re.A)
FENCED = re.compile(r"(?ms)^ {0,3}(`{3,}+|~{3,}+)[^\n`]*+\n(.*?)(?:^ {0,3}\1|\Z)")
TRACEBACK = re.compile(r"(?m)^Traceback \(most recent call last\):\n(?:[ \t].*\n)*.*")


def repository_name(text: str) -> str:
    if not (found := REPOSITORY.fullmatch(text.strip())):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form OWNER/NAME")
    return found[1]


def clip(text: str, limit: int) -> str:
    """Cut text to so many bytes of the task file."""
    sizes = itertools.accumulate(len(json.dumps(character, ensure_ascii=False).encode()) - 2 for character in text)
    fits = len(list(itertools.takewhile(limit.__ge__, sizes)))
    return text if fits == len(text) else text[: fits - 6] + " [cut]"


def advised_wait(status: int, headers: Mapping[str, str], body: bytes) -> float | None:
    """How long to wait before asking again. None where asking again would not help."""
    if (wait := retry_after(headers)) is not None and (status in (403, 429) or status >= 500):
        return wait
    if status in (403, 429) and headers.get("x-ratelimit-remaining") == "0":
        reset = headers.get("x-ratelimit-reset", "")
        return max(0, int(reset) + 1 - time.time()) if reset.isdecimal() else 60
    if status == 429 or (status == 403 and b"rate limit" in body.lower()):
        return 60
    return 2 if status >= 500 else None


class GitHub:
    def __init__(self) -> None:
        self.api = (os.environ.get("GITHUB_API_URL", "").strip() or "https://api.github.com").rstrip("/")
        self.token = os.environ.get("GITHUB_TOKEN", "").strip()
        if not re.fullmatch(r"https?://[^\s@]+", self.api) or not re.fullmatch(r"[!-~]*", self.token):
            raise InputError("GITHUB_API_URL is no plain http(s) address, or GITHUB_TOKEN is no token. Check both.")
        self.headers = {
            "User-Agent": f"auto-improve/{__version__}", "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
        } | ({"Authorization": f"Bearer {self.token}"} if self.token else {})  # fmt: skip

    def get(self, url: str, name: str) -> tuple[bytes, str | None]:
        """A page, and the address of the next. Redirects are followed here, so that no other host is ever asked."""
        import requests

        for left in reversed(range(TRIES + 1)):
            if urlsplit(url)[:2] != urlsplit(self.api)[:2]:
                raise RunFailed(f"The listing of {name} leads to another host than {self.api}. Check GITHUB_API_URL.")
            try:
                with requests.get(url, headers=self.headers, timeout=60, allow_redirects=False, stream=True) as reply:
                    body = b"".join(itertools.islice(reply.iter_content(1024), LARGEST_PAGE // 1024))
            except requests.RequestException as error:
                raise RunFailed(f"Cannot reach {self.api} ({type(error).__name__}). Check the network.") from error
            if (status := reply.status_code) == 200:
                return body, reply.links.get("next", {}).get("url")
            if reply.is_redirect:
                url = urljoin(url, reply.headers["location"])
            elif status in (404, 410):
                raise InputError(f"{name} is private or missing, or keeps no issues. Check its name.")
            elif status == 401:
                raise RunFailed("GitHub refused the token. Set GITHUB_TOKEN to a valid one, or unset it.")
            elif (wait := advised_wait(status, reply.headers, body)) is None or (status >= 500 and not left):
                break
            elif wait > LONGEST_WAIT or not left:
                remedy = "" if self.token else ", or set GITHUB_TOKEN for a higher one"
                raise RunFailed(f"GitHub's rate limit stopped {name}. Try again in {wait // 60 + 1:.0f} min{remedy}.")
            else:
                print(f"GitHub answered {status}, so waiting {wait:.0f} s.", file=sys.stderr)
                time.sleep(wait)
        raise RunFailed(f"GitHub answered {status} for {name}. Check that you may read it, and try again later.")

    def issues(self, name: str) -> Iterator[Mapping[str, Any]]:
        """The open issues, the newest first. A page may hold only pull requests, and still not be the last."""
        url: str | None = f"{self.api}/repos/{name}/issues?state=open&per_page=100"
        for _ in range(MOST_PAGES):
            if not url:
                return
            body, url = self.get(url, name)
            try:
                page = json.loads(body)
            except (ValueError, RecursionError):
                page = None
            if not isinstance(page, list):
                raise RunFailed(f"{self.api} gave no list of issues for {name}. Check GITHUB_API_URL.")
            for item in page:
                if isinstance(item, dict) and "pull_request" not in item and type(item.get("number")) is int:
                    yield item


def excerpts(body: str) -> list[tuple[str, str]]:
    """The fenced code and the tracebacks in an issue. A long traceback keeps its end, where the error is."""
    blocks = [block[2] for block in FENCED.finditer(body)] + TRACEBACK.findall(FENCED.sub("", body))
    found = [("traceback", b[-EXCERPT:]) if "Traceback (most" in b else ("code", b[:EXCERPT]) for b in blocks]
    return [(kind, text) for kind, text in found if text.strip()][:EXCERPTS]


def save_excerpts(body: str, folder: Path, stem: str) -> Iterator[str]:
    """Write each as .txt, which nothing imports or collects. Gives their paths from beside the task file."""
    for count, (kind, text) in enumerate(excerpts(body), 1):
        (file := folder / f"{stem}-{count}-{kind}.txt").parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, text.encode())
        yield file.relative_to(folder.parent).as_posix()


def tasks(github: GitHub, name: str, limit: int, fixtures: Path | None) -> Iterator[dict[str, Any]]:
    seen = set()
    for issue in github.issues(name):
        number, title = issue["number"], plain(str(issue.get("title") or ""))
        if not title or number in seen:
            continue
        body = plain(str(issue.get("body") or "").replace("\r\n", "\n"), lines=True).strip()
        url = clip(plain(str(issue.get("html_url") or f"{github.api}/repos/{name}/issues/{number}")), 300)
        task = {"goal": f"{clip(title, TITLE)} ({name}#{number})", "detail": clip(body, BODY), "url": url}
        yield task | {"fixtures": list(save_excerpts(body, fixtures, f"{name.lower()}/{number}")) if fixtures else []}
        seen.add(number)
        if len(seen) == limit:
            return


def ground(names: Sequence[str], limit: int, allowed: Sequence[str], out: Path) -> None:
    """Write the task file. Where a later repository fails, what was read is kept in a file beside it."""
    github, by_case = GitHub(), {name.lower(): name for name in names}
    found: list[dict[str, Any]] = []
    if limit * len(by_case) > MOST_ISSUES:
        raise InputError(f"A task file holds at most {MOST_ISSUES} issues. Lower --limit-per-repo, or read fewer.")
    if strays := [name for name in allowed if name.lower() not in by_case]:
        raise InputError(f"--allow {strays[0]} is not among the repositories. Add it to --repository.")

    def save(file: Path) -> None:
        write_whole(file, json.dumps({"format": FORMAT, "tasks": found}, indent=1, ensure_ascii=False).encode() + b"\n")

    try:
        for key, name in by_case.items():
            fixtures, before = out.with_suffix(".fixtures") if key in map(str.lower, allowed) else None, len(found)
            for task in tasks(github, name, limit, fixtures):
                found.append(task)  # one at a time, so that a failure keeps those before it
            print(f"{name}: {len(found) - before} open issue{'s' * (len(found) - before != 1)}")
    except (InputError, RunFailed):
        if found:
            save(partial := out.with_suffix(".partial.json"))
            print(f"Kept what was read so far in {partial}.")
        raise
    if not found:
        print("There is no task to write.")
        return
    save(out)
    print(f"Wrote {out}. Read it, then: improve-evolve run --source PATH --tasks {shlex.quote(str(out))} --tag issues")

"""Lists a repository's open issues through GitHub's API, and never asks another host."""

import json
import re
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin, urlsplit

from improve import (
    BadReply,
    Busy,
    HttpReply,
    InputError,
    RunFailed,
    __version__,
    fetch,
    plain,
    read_key,
    read_url,
    retry_after,
)

MOST_PAGES = 10  # for each repository
LARGEST_PAGE = 32  # megabytes
RETRIES = 3  # for each page, redirects included
LONGEST_WAIT = 120  # seconds; a rate limit that lasts longer ends the command
LIMIT_WAIT = 60  # seconds, where a rate limit does not say when it lifts
FAULT_WAIT = 2  # seconds, after a server's error


@dataclass(frozen=True)
class Issue:
    """An issue's text, made safe to print."""

    number: int
    title: str
    body: str
    url: str


def advised_wait(reply: HttpReply) -> float | None:
    """How long to wait before asking again. None where asking again would not help."""
    may_be_limited = reply.status in (403, 429)
    server_failed = reply.status >= 500
    if not may_be_limited and not server_failed:
        return None
    asked_for = retry_after(reply.headers)
    if asked_for is not None:
        return asked_for
    if server_failed:
        return FAULT_WAIT
    if reply.headers.get("x-ratelimit-remaining") == "0":
        reset = reply.headers.get("x-ratelimit-reset", "")
        if reset.isdecimal():
            return max(0, int(reset) + 1 - time.time())
        return LIMIT_WAIT
    if reply.status == 429 or b"rate limit" in reply.body.lower():
        return LIMIT_WAIT
    return None


def refusal(reply: HttpReply, name: str) -> Exception:
    """The error for a reply that asking again did not mend, or would not."""
    if reply.status in (404, 410):
        return InputError(f"{name} is private or missing, or keeps no issues. Check its name.")
    if reply.status == 401:
        return RunFailed("GitHub refused the token. Set GITHUB_TOKEN to a valid one, or unset it.")
    return RunFailed(
        f"GitHub answered {reply.status} for {name}. "
        "Check that you may read it, and try again later."
    )


class GitHub:
    """The server and the token that the environment names. Raises InputError for a bad one."""

    def __init__(self) -> None:
        self.api = read_url("GITHUB_API_URL", "https://api.github.com")
        if re.search(r"[\s@]", self.api):  # with `@`, it could hold a password or hide its host
            raise InputError(
                "GITHUB_API_URL is no plain http(s) address. Give one with no space and no `@`."
            )
        self.token = read_key("GITHUB_TOKEN")
        self.headers = {
            "User-Agent": f"auto-improve/{__version__}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        if self.token:
            self.headers["Authorization"] = f"Bearer {self.token}"

    def issues(self, name: str) -> Iterator[Issue]:
        """The open issues, the newest first. Raises InputError or RunFailed where a page fails."""
        url = f"{self.api}/repos/{name}/issues?state=open&per_page=100"
        for _ in range(MOST_PAGES):
            reply = self.get(url, name)
            # A page may hold only pull requests, and still not be the last.
            for item in filter(is_issue, self.read_page(reply, name)):
                yield self.read_issue(item, name)
            next_page = re.search(r'<([^<>]+)>[^,]*rel="?next', reply.headers.get("link", ""))
            if not next_page:
                return
            url = next_page[1]

    def read_page(self, reply: HttpReply, name: str) -> list[Any]:
        try:
            page = json.loads(reply.body)
        except (ValueError, RecursionError):
            page = None
        if not isinstance(page, list):
            raise RunFailed(f"{self.api} gave no list of issues for {name}. Check GITHUB_API_URL.")
        return page

    def read_issue(self, item: Mapping[str, Any], name: str) -> Issue:
        number = item["number"]
        title = str(item.get("title") or "")
        body = str(item.get("body") or "").replace("\r\n", "\n")
        url = str(item.get("html_url") or f"{self.api}/repos/{name}/issues/{number}")
        return Issue(number, plain(title), plain(body, lines=True).strip(), plain(url))

    def get(self, url: str, name: str) -> HttpReply:
        """A page. Redirects are followed here, so that each address is checked first."""
        for retries_left in range(RETRIES, -1, -1):
            reply = self.request(url, name)
            if reply.status == 200:
                return reply
            if 300 <= reply.status < 400 and "location" in reply.headers:
                url = urljoin(url, reply.headers["location"])
            else:
                self.wait_out(reply, name, last=retries_left == 0)
        raise refusal(reply, name)

    def wait_out(self, reply: HttpReply, name: str, *, last: bool) -> None:
        """Sleep until it is worth asking again, or raise the error that ends the command."""
        wait = advised_wait(reply)
        if wait is None or (last and reply.status >= 500):
            raise refusal(reply, name)
        if last or wait > LONGEST_WAIT:
            remedy = f"Try again in {wait // 60 + 1:.0f} min"
            if not self.token:
                remedy += ", or set GITHUB_TOKEN for a higher one"
            raise RunFailed(f"GitHub's rate limit stopped {name}. {remedy}.")
        print(f"GitHub answered {reply.status}, so waiting {wait:.0f} s.", file=sys.stderr)
        time.sleep(wait)

    def request(self, url: str, name: str) -> HttpReply:
        if origin(url) != origin(self.api):
            raise RunFailed(
                f"The listing of {name} leads to another host than {self.api}. "
                "Check GITHUB_API_URL."
            )
        try:
            return fetch(url, self.headers, megabytes=LARGEST_PAGE)
        except (Busy, BadReply) as error:
            raise RunFailed(f"Cannot list {name}: {error}. Check the network.") from error


def origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc


def is_issue(item: object) -> bool:
    if not isinstance(item, dict) or "pull_request" in item:
        return False
    return type(item.get("number")) is int

"""The HTTP client: addresses, proxies, and the limits on a reply."""

from __future__ import annotations

import ipaddress
import json
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from improve.base.errors import BadReply, Busy, InputError, RunFailed
from improve.base.safe_text import env_value
from improve.base.threads import stop_if_cancelled, under_deadline

if TYPE_CHECKING:  # slow libraries are imported where they are first needed
    import requests

CONNECT_TIMEOUT = 10  # seconds
LARGEST_REPLY = 8  # megabytes, once decompressed
DEEPEST_REPLY = 64  # levels of JSON
CHUNK = 16 * 1024
LOOPBACK = re.compile(r"(.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|::1")
PRIVATE_DOMAINS = (".localhost", ".local", ".lan", ".internal", ".home.arpa", ".ts.net")


def read_key(variable: str) -> str:
    """The key in an environment variable, or "". Raises InputError where it fits no header."""
    key = env_value(variable)
    if not re.fullmatch(r"[!-~]*", key):
        raise InputError(f"{variable} holds a space or a stray character. Set it again.")
    return key


def read_url(variable: str, default: str) -> str:
    """The base URL in an environment variable, with no last "/". Raises InputError."""
    url = env_value(variable).rstrip("/") or default
    with suppress(ValueError):
        if re.match(r"https?://[^/\s]", url) and urlsplit(url).port != 0:
            return url
    raise InputError(f"{variable} is no URL. Set it to something like {default}.")


def read_headers(variable: str) -> dict[str, str]:
    """The headers in an environment variable, one "Name: value" to a line. Raises InputError."""
    headers = {}
    for line in env_value(variable).splitlines():
        name, colon, value = (part.strip() for part in line.partition(":"))
        if colon and re.fullmatch(r"[\w.-]+", name, re.ASCII) and re.fullmatch(r"[ -~]*", value):
            headers[name] = value
        elif line.strip():
            raise InputError(f"{variable} has a line that is no header. Write 'Name: value'.")
    return headers


def endpoint(base: str, path: str) -> str:
    """A base URL with this path, unless it has it. A query, such as Azure's, stays at the end."""
    address, mark, query = base.partition("?")
    return address.rstrip("/").removesuffix(path) + path + mark + query


def without_secrets(url: str) -> str:
    return re.sub(r"//.*@", "//", url.partition("?")[0])


def is_loopback(url: str) -> bool:
    """Whether a URL is of this machine, which no proxy could reach."""
    return bool(LOOPBACK.fullmatch(urlsplit(url).hostname or ""))


def is_nearby(url: str) -> bool:
    """Whether a URL is of this machine or of a private network."""
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(PRIVATE_DOMAINS)


def unusable_proxy(error: Exception) -> str:
    if "socks" in str(error).lower():
        return (
            "The environment names a SOCKS proxy. Give it as socks5://HOST:PORT, and run: "
            "pip install 'requests[socks]' 'httpx2[socks]'. Or unset ALL_PROXY and HTTPS_PROXY."
        )
    return (
        f"The proxy or the address cannot be used ({type(error).__name__}). "
        "Check the base URL, HTTPS_PROXY, ALL_PROXY and NO_PROXY."
    )


def read_at_most(chunks: Iterable[bytes], megabytes: float) -> bytes:
    data = bytearray()
    for chunk in chunks:
        stop_if_cancelled()
        data += chunk
        if len(data) > megabytes * 1024 * 1024:
            raise BadReply(f"the reply is over {megabytes:g} MB")
    return bytes(data)


def parsed(data: bytes) -> Any:
    """A reply's JSON, or its text where it is none. Raises BadReply where it is too deep."""
    with suppress(RecursionError):
        try:
            body = json.loads(data)
        except ValueError:
            return data.decode(errors="replace")
        if depth_of(body) <= DEEPEST_REPLY:
            return body
    raise BadReply(f"the reply is nested over {DEEPEST_REPLY} levels deep")


def depth_of(value: Any) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list):
        return 0
    return 1 + max(map(depth_of, value), default=0)


class HttpReply(NamedTuple):
    status: int
    body: bytes
    headers: Mapping[str, str]

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")


@cache
def session() -> requests.Session:
    import requests

    class Session(requests.Session):
        def get_redirect_target(self, resp: requests.Response) -> None:
            """No reply is a redirect, since following one would carry a key to another host.

            With allow_redirects=False, requests would still read such a reply's body, of any size.
            """

    return Session()


def fetch(
    url: str,
    headers: Mapping[str, str],
    body: object = None,
    seconds: float = 60,
    megabytes: float = LARGEST_REPLY,
) -> HttpReply:
    """A GET, or a POST of JSON where there is a body. It follows no redirect.

    Raises Busy where no answer comes, BadReply where one passes either limit, and RunFailed where
    the proxy cannot be used.
    """
    try:
        return under_deadline(partial(exchange, url, headers, body, seconds, megabytes), seconds)
    except TimeoutError as error:
        raise BadReply(f"no whole reply came in {seconds:g} s") from error


def exchange(
    url: str, headers: Mapping[str, str], body: object, silence: float, megabytes: float
) -> HttpReply:
    """`fetch` with a limit on each silence alone, which a reply that trickles passes for ever."""
    options: dict[str, Any] = {}
    if "authorization" in map(str.lower, headers):
        options["auth"] = lambda request: request  # or ~/.netrc would replace the key
    if is_loopback(url):
        options["proxies"] = {"no_proxy": urlsplit(url).hostname}
    try:
        with session().request(
            "GET" if body is None else "POST",
            url,
            json=body,
            headers=dict(headers),
            timeout=(CONNECT_TIMEOUT, silence),
            stream=True,
            **options,
        ) as response:
            data = read_at_most(response.iter_content(CHUNK), megabytes)
    except ValueError as error:  # a setting that is wrong, which no second try would mend
        raise RunFailed(unusable_proxy(error)) from error
    except OSError as error:  # which every other error of requests is
        raise Busy(f"no answer from {without_secrets(url)} ({type(error).__name__})") from error
    return HttpReply(response.status_code, data, response.headers)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a reply's headers ask us to wait, if they do."""
    from email.utils import parsedate_to_datetime

    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        value = headers.get(name, "").strip()
        if re.fullmatch(r"\d+(\.\d*)?", value):
            return float(value) / per_second
    with suppress(ValueError):
        moment = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(0, moment.timestamp() - time.time())
    return None

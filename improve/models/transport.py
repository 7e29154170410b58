"""HTTP: addresses, proxies, and the limits on a reply."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from improve.base.errors import Busy, InputError, NoCompletion, RunFailed
from improve.base.safe_text import env_value
from improve.base.threads import stop_if_cancelled

CONNECT_TIMEOUT = 10  # seconds
LARGEST_REPLY = 8 * 1024 * 1024  # bytes, once decompressed
DEEPEST_REPLY = 64  # levels of JSON
CHUNK = 16 * 1024
LOOPBACK = re.compile(r"(.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|::1")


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


def read_body(chunks: Iterable[bytes]) -> Any:
    """A reply's JSON, or its text where it is none. Raises NoCompletion past our limits."""
    data = bytearray()
    for chunk in chunks:
        stop_if_cancelled()
        data += chunk
        if len(data) > LARGEST_REPLY:
            raise NoCompletion(f"the reply is over {LARGEST_REPLY >> 20} MB")
    with suppress(RecursionError):
        try:
            body = json.loads(data)
        except ValueError:
            return data.decode(errors="replace")
        if depth_of(body) <= DEEPEST_REPLY:
            return body
    raise NoCompletion(f"the reply is nested over {DEEPEST_REPLY} levels deep")


def depth_of(value: Any) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list):
        return 0
    return 1 + max(map(depth_of, value), default=0)


class HttpReply(NamedTuple):
    status: int
    body: Any
    headers: Mapping[str, str]


def post_json(
    session: Any, url: str, body: Mapping[str, Any], headers: Mapping[str, str], silence: float
) -> HttpReply:
    """One request through a session of `requests`. Raises Busy or RunFailed where none returns."""
    options: dict[str, Any] = {}
    if "authorization" in map(str.lower, headers):
        options["auth"] = lambda request: request  # or ~/.netrc would replace the key
    if is_loopback(url):
        options["proxies"] = {"no_proxy": urlsplit(url).hostname}
    try:
        with session.post(
            url,
            json=body,
            headers=dict(headers),
            timeout=(CONNECT_TIMEOUT, silence),
            allow_redirects=False,
            stream=True,
            **options,
        ) as response:
            data = read_body(response.iter_content(CHUNK))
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

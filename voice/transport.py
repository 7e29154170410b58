"""One HTTP exchange with ElevenLabs, bounded in size and in time."""

import ipaddress
import queue
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import requests

from improve import Busy, RunFailed

URL_NAME = "ELEVENLABS_BASE_URL"
TIMEOUT = (10, 300)  # seconds to connect, and of silence
MEGABYTE = 1_000_000
CHUNK = 65_536


@dataclass(frozen=True)
class Limits:
    seconds: float  # from the start of the request to the reply's last byte
    megabytes: float  # of the reply's body, once it is unpacked


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")


class Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """No reply is a redirect, since following one would carry the key to another host.

        With allow_redirects=False, requests would still read such a reply's body, of any size.
        """


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def proxies_for(url: str) -> dict[str, str]:
    """What overrides the environment's proxies. To a proxy, localhost is its own machine."""
    host = urlsplit(url).hostname or ""
    if is_loopback(host):
        return {"no_proxy": host}
    return {}


def failure(error: Exception) -> Exception:
    """What to raise for an error of requests: Busy only where another try may do."""
    if isinstance(error, requests.exceptions.InvalidSchema) and "SOCKS" in str(error):
        return RunFailed(
            "ElevenLabs cannot be reached through a SOCKS proxy without PySocks. "
            "Run pip install PySocks, or take the proxy out of ALL_PROXY and HTTPS_PROXY."
        )
    if isinstance(error, OSError) and not isinstance(error, requests.exceptions.InvalidURL):
        return Busy(f"no whole answer from ElevenLabs ({type(error).__name__})")
    if isinstance(error, ValueError):  # its message may hold a proxy's password
        return RunFailed(
            "The address of ElevenLabs or of the proxy is malformed. "
            f"Check {URL_NAME}, HTTPS_PROXY and ALL_PROXY."
        )
    return error


class Exchange:
    """A GET, or a POST where there is a body.

    The timeouts of requests bound each read, so a reply that trickles would pass them for ever.
    The exchange therefore runs on a thread of its own, which the caller can stop waiting for.
    """

    def __init__(
        self, url: str, headers: Mapping[str, str], limits: Limits, body: object = None
    ) -> None:
        self.url = url
        self.headers = headers
        self.limits = limits
        self.body = body
        self.response: requests.Response | None = None  # set once the headers have come
        self.outcome: queue.SimpleQueue[Reply | Exception] = queue.SimpleQueue()

    def reply(self) -> Reply:
        """Raises Busy, or RunFailed where another try would only cost as much again."""
        threading.Thread(target=self.work, daemon=True).start()
        try:
            outcome = self.outcome.get(timeout=self.limits.seconds)
        except queue.Empty:
            self.hang_up()
            raise RunFailed(
                f"ElevenLabs did not finish its reply in {self.limits.seconds:g} seconds. "
                "Check the connection, and run this again."
            ) from None
        if isinstance(outcome, Exception):
            raise failure(outcome)
        return outcome

    def work(self) -> None:
        try:
            self.outcome.put(self.send())
        except Exception as error:
            self.outcome.put(error)

    def send(self) -> Reply:
        with Session() as session:
            self.response = session.request(
                "GET" if self.body is None else "POST",
                self.url,
                json=self.body,
                headers=self.headers,
                proxies=proxies_for(self.url),
                timeout=TIMEOUT,
                stream=True,
            )
            with self.response as response:
                return Reply(response.status_code, response.headers, self.read(response))

    def read(self, response: requests.Response) -> bytes:
        body = bytearray()
        for chunk in response.iter_content(CHUNK):
            body += chunk
            if len(body) > self.limits.megabytes * MEGABYTE:
                raise RunFailed(
                    f"A reply from ElevenLabs passed the limit of {self.limits.megabytes:g} MB. "
                    f"Check {URL_NAME} and any proxy."
                )
        return bytes(body)

    def hang_up(self) -> None:
        """Wake the thread from its read. It may just have ended, and urllib3 before 2.3 cannot."""
        if self.response is not None:
            with suppress(AttributeError, OSError, RuntimeError, ValueError):
                self.response.raw.shutdown()

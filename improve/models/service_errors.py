"""What an error reply means, and its remedy."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from improve.base.errors import BadReply, Busy, Rejected, RunFailed
from improve.base.safe_text import GEMINI_KEY_NAMES, brief
from improve.models.replies import dig
from improve.models.transport import retry_after

SPENT_CREDIT = re.compile(
    r"""
      insufficient_quota    # OpenAI
    | credit.balance        # credit_balance_exhausted, "Your credit balance is too low"
    | spend_limit           # enforced_spend_limit_reached
    | usage_limit           # organization_usage_limit_exceeded
    | billing_error         # Anthropic
    | prepay                # Gemini's "prepayment credits"
    """,
    re.VERBOSE,
)
MONTHLY_CAP = re.compile(r"(?i)spending cap|monthly (spend|cap|quota)|API usage limits")
TOO_LONG = re.compile(
    r"(?i)context.(length|size|window)|too long|exceeds the maximum|n_ctx|reduce the length"
)
MODERATED = re.compile(r"(?i)moderation|flagged|content.(filter|policy)")
FAILED_GENERATION = re.compile(r"json_validate_failed|(output_parse|tool_use)_failed")  # Groq
UNKNOWN_MODEL = re.compile(
    r"""
      model_(not_found|decommissioned) | DeploymentNotFound | no[ ]models[ ]loaded
    | (invalid|unknown|no[ ]such|not[ ]a[ ]valid)[ _]model | supported[ ]API[ ]model[ ]names
    | \bmodels?\b.{0,100}(not[ ]found|not[ ]exist)
    """,
    re.VERBOSE | re.IGNORECASE,
)
NAMES_THE_FORMAT = re.compile(
    r"(?i)response.format|json.?(schema|object|mode)|structured.output|grammar|requested parameters"
)
NAMES_THE_SYSTEM_TURN = re.compile(
    r"(?i)system (role|message|prompt)|'system'|roles (must|are)|developer instruction"
)
ADVISED_WAIT = re.compile(  # in the body of Gemini's, Groq's and Azure's
    r'(?:"retryDelay": "|retry in |try again in |retry after )(\d+(?:\.\d+)?)(?:s| second)'
)
FLASH_LITE = "gemini-flash-lite-latest"


class Unexplained(Rejected):
    """A refusal that may be of the request's form, or mere chance. `evidence` is all it said."""

    def __init__(self, message: str, evidence: str) -> None:
        super().__init__(message)
        self.evidence = evidence


def message_in(body: Any) -> str:
    """The words of an error, wherever this service puts them."""
    places: list[tuple[str | int, ...]] = [
        ("error", "metadata", "raw"),  # where OpenRouter passes on its provider's
        ("error", "message"),
        ("choices", 0, "error", "message"),
        ("error",),
        ("message",),
        ("detail",),
    ]
    message = next((found for place in places if (found := dig(body, *place))), body)
    return str(message)


class ServiceError:
    """An error reply to a model of this name, whose key is in `key_name`."""

    def __init__(
        self, name: str, key_name: str, status: int, body: Any, headers: Mapping[str, str]
    ) -> None:
        self.name = name
        self.key_name = key_name
        self.status = status
        self.is_a_page = isinstance(body, str)
        self.said = f"{name} answered {status}: {brief(message_in(body))}".rstrip(".: ")
        self.whole = json.dumps(body, default=str)
        self.wait = retry_after(headers)

    def as_exception(self) -> Exception:
        """Busy or BadReply if it may pass, else a kind of RunFailed with the remedy."""
        if FAILED_GENERATION.search(self.whole):  # first, since it quotes what the model wrote
            return BadReply(self.said)
        if remedy := self.account_remedy() or self.quota_remedy():
            return RunFailed(f"{self.said}. {remedy}")
        if remedy := self.size_remedy():
            return Rejected(f"{self.said}. {remedy}")
        if self.is_about_the_form():
            return self.unexplained()
        if self.may_pass():
            advised = ADVISED_WAIT.search(self.whole)
            wait = float(advised[1]) if advised and self.wait is None else self.wait
            return Busy(self.said, wait, limited=self.status == 429)
        if MODERATED.search(self.whole):
            return BadReply(self.said)
        if remedy := self.address_remedy():
            return Rejected(f"{self.said}. {remedy}")
        return self.unexplained()

    def unexplained(self) -> Unexplained:
        return Unexplained(f"{self.said}. Mend that, or choose another model.", self.whole)

    def is_about_the_form(self) -> bool:
        named = NAMES_THE_FORMAT.search(self.whole) or NAMES_THE_SYSTEM_TURN.search(self.whole)
        return bool(named) and self.status in (400, 404, 415, 422, 500, 501)

    def may_pass(self) -> bool:
        return self.status in (402, 408, 409, 429, 498) or self.status >= 500

    def account_remedy(self) -> str:
        if "anthropic-workspace-id" in self.whole:
            return "Set ANTHROPIC_CUSTOM_HEADERS='anthropic-workspace-id: ID' to your workspace's."
        if self.status == 401 or "API_KEY_INVALID" in self.whole:
            return f"Set {self.key_name} to a valid key."
        if self.status == 407:
            return "Put the proxy's user and password in HTTP_PROXY and HTTPS_PROXY."
        return ""

    def quota_remedy(self) -> str:
        """What to do about a limit that no short wait will lift."""
        if MONTHLY_CAP.search(self.whole):
            return "The month's spending cap is reached: raise it, or choose another model."
        if SPENT_CREDIT.search(self.whole) or (self.status == 402 and self.wait is None):
            return "The credit is spent: add some, or choose another model."
        if self.status != 429:
            return ""
        if re.search(r"limit: 0\b", self.whole):
            return "This model has no free quota: enable billing, or choose another model."
        if not re.search(r"PerDay|per.day", self.whole):
            return ""
        if self.key_name not in GEMINI_KEY_NAMES:
            return "The daily quota is spent: run this again once it resets."
        ways = "enable billing, or run this again tomorrow (it resets at midnight, Pacific time)."
        if "flash-lite" not in self.name:
            flags = f"--mutator {FLASH_LITE} --evaluator {FLASH_LITE}"
            ways = f"go on with Flash-Lite, which has its own ({flags}), {ways}"
        return f"The daily quota is spent: {ways}"

    def size_remedy(self) -> str:
        if "Request too large" in self.whole and "per min" in self.whole:
            return "One prompt is more than your plan allows in a minute: split the file, or pay."
        is_too_long = TOO_LONG.search(self.whole) and not self.may_pass()
        if self.status == 413 or is_too_long or "exceed_context" in self.whole:
            return "The prompt is too long: split the file, or use a model with a larger context."
        return ""

    def address_remedy(self) -> str:
        if UNKNOWN_MODEL.search(self.whole):
            return "Check the model's name."
        if self.status == 403:
            return f"Check what {self.key_name} may use, and from where."
        is_no_endpoint = self.is_a_page or "endpoint or method" in self.whole
        if (
            300 <= self.status < 400
            or self.status == 405
            or (self.status == 404 and is_no_endpoint)
        ):
            return "Check the base URL. That of an OpenAI-compatible server mostly ends in /v1."
        if self.status == 404:
            return "Check the model's name and the base URL."
        return ""


def status_within(body: Any) -> int:
    """The status of an error that came in a 200, as OpenRouter's and LM Studio's do; else 0."""
    error = dig(body, "error") or dig(body, "choices", 0, "error")
    if not error:
        return 0
    code = str(dig(error, "code"))
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    return 404 if "endpoint or method" in str(error) else 502

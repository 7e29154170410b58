"""The embedded model: llama.cpp in a process of its own."""

from __future__ import annotations

import importlib.util
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from improve.base.errors import BadReply, InputError, RunFailed
from improve.base.safe_text import digest, keyless_env, plain
from improve.base.vocabulary import T
from improve.embedded.questions import stock_rubric
from improve.embedded.weights import DEFAULT_MODEL, build_in, home_of, weights_from_hub, weights_in
from improve.models.calls import Calls
from improve.models.model import Model
from improve.models.openai import OpenAI
from improve.models.replies import Parts, Schema, dig, portable

RUNTIME = ["xllamacpp", "gguf", "huggingface_hub", "safetensors", "tokenizers"]
HUB_REPOSITORY = re.compile(r"\w[\w.-]*/[\w.-]+(?<!gguf)")
# The runtime lives in a process that ends when its input closes, so that neither Ctrl-C nor
# kill -9 leaves it behind.
SERVER = """
import os, sys, xllamacpp
params = xllamacpp.CommonParams()
params.model.path = sys.argv[1]
params.api_keys = [input()]
params.n_ctx = 8192
params.n_parallel = 1
params.verbosity = 0
params.cache_ram_mib = 2048
params.default_template_kwargs = {"enable_thinking": "false"}
# An edited sentence is mostly a copy, so the next words are guessed from the prompt and checked.
params.speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
params.speculative.ngram_simple.size_n = 2
params.speculative.ngram_simple.size_m = 7
cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
if cores <= 4:
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = cores
server = xllamacpp.Server(params)
print(server.listening_address, flush=True)
sys.stdin.read()
os._exit(0)
"""


def has_runtime() -> bool:
    return all(importlib.util.find_spec(name) for name in RUNTIME)


def option_begun(token: str, options: Sequence[str]) -> str:
    """The one option that a token opens, or else the token itself."""
    begun = [option for option in options if token and option.startswith(token)]
    return begun[0] if len(begun) == 1 else token


class LocalModel(OpenAI):
    """llama.cpp on this machine, started at the first call."""

    timeout = 1800.0
    small = True

    def __init__(self, source: str, calls: Calls, stack: ExitStack) -> None:
        Model.__init__(self, f"local:{source}" if source else "local", calls)
        if not has_runtime():
            raise InputError(
                "There is no model to use. Set GEMINI_API_KEY, or install the embedded one: "
                "pip install '.[local]' in a clone "
                f"(for the lone script: pip install {' '.join(RUNTIME)})."
            )
        on_disk = Path(source).expanduser().exists()
        if source and not on_disk and not HUB_REPOSITORY.fullmatch(source):
            raise InputError(
                f"There is no model at {source}. "
                "Give a .gguf file, a folder or a Hugging Face repository."
            )
        self.source = source
        self.default = DEFAULT_MODEL  # what is loaded where there is no source
        self.is_smollm3 = False
        self.stack = stack
        self.url = ""
        self.starting = threading.Lock()
        self.known: dict[str, dict[str, float]] = {}  # the odds that were already read
        self.password = os.urandom(16).hex()  # keeps other users of this machine off the server
        self.headers = {"Authorization": f"Bearer {self.password}"}

    def stock_rubric(self, goal: str) -> str:
        return stock_rubric(self, goal)

    def start(self) -> None:
        """Fetch the weights and start the runtime, unless that is done."""
        with self.starting:
            if not self.url:
                weights = self.weights()
                self.is_smollm3 = "smollm3" in str(weights).lower()
                self.url = f"{self._serve(weights)}/v1/chat/completions"

    def _serve(self, weights: Path) -> str:
        """Start the runtime on these weights, and return its address."""
        log = self.stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 - the stack has it
        server = subprocess.Popen(
            [sys.executable, "-P", "-c", SERVER, weights],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=keyless_env(),
            start_new_session=True,
        )
        self.stack.enter_context(server)
        self.stack.callback(server.kill)
        assert server.stdin and server.stdout
        print(self.password, file=server.stdin, flush=True)
        for line in server.stdout:
            if line.startswith("http"):
                return str(line.strip())
        log.seek(0)
        cause = plain(log.read().decode(errors="replace"))[-200:]
        raise RunFailed(f"Could not load {weights}: {cause}. Check that it is a whole GGUF file.")

    def needs_the_default_download(self) -> bool:
        return (self.source or self.default) == DEFAULT_MODEL and not build_in(
            home_of(DEFAULT_MODEL)
        )

    def weights(self) -> Path:
        """The GGUF file to load, downloaded and converted where need be."""
        given = Path(self.source).expanduser()
        if self.source and given.is_file():
            return given
        if self.source and given.is_dir():
            return weights_in(given, self.calls.say)
        return weights_from_hub(self.source or self.default, self.calls.say)

    def first_choice(self, messages: list[dict[str, str]], options: Mapping[str, Any]) -> Any:
        if self.is_smollm3:
            messages = [dict(message) for message in messages]
            first, last = messages[0], messages[-1]
            if first["role"] == "system":  # or its template adds the date, and answers vary by day
                first["content"] += "/system_override"
            if last["role"] == "assistant":  # a half-written turn must open as its own turns do
                last.update(reasoning_content="\n\n", content=f"\n{last['content']}")
        return super().first_choice(messages, options)

    def send(self, parts: Parts, schema: Schema | None, system: str) -> str:
        self.start()
        turns = [system, "\n\n".join(self.texts(parts))]
        grammar = portable(schema or {}, drop={"default", "salvage"})  # it honours the bounds
        return self.chat(turns, grammar, max_tokens=1024)

    def call(
        self,
        request: object,
        turns: Sequence[str],
        send: Callable[[], str],
        parse: Callable[[str], T],
    ) -> T:
        self.start()
        self.calls.count(0, sum(len(turn) for turn in turns))
        return self.calls.make([self.name, turns, request], send, parse)

    def write(self, turns: Sequence[str], **options: Any) -> str:
        """The next turn, cut short where `max_tokens` or `stop` say so."""

        def send() -> str:
            return str(dig(self.choice(turns, **options), "message", "content") or "")

        return self.call(options, turns, send, str.strip)

    def odds(self, turns: Sequence[str], options: Sequence[str]) -> dict[str, float]:
        """How likely each option is to continue the last turn: the model's own, half written."""

        def send() -> str:
            choice = self.choice(turns, max_tokens=1, temperature=0, logprobs=True, top_logprobs=20)
            likeliest = dig(choice, "logprobs", "content", 0, "top_logprobs") or []
            chances: dict[str, float] = defaultdict(float)
            for entry in likeliest:
                chances[option_begun(entry["token"].strip(), options)] += math.exp(entry["logprob"])
            if not any(option in chances for option in options):
                raise BadReply(f"{self.name} did not answer with one of {', '.join(options)}")
            # An option that is not listed is no likelier than the last token that is.
            floor = math.exp(likeliest[-1]["logprob"])
            weights = {option: chances[option] or floor for option in options}
            total = sum(weights.values())
            return json.dumps({option: weight / total for option, weight in weights.items()})

        # Probabilities do not vary, so a runner-up that comes round again is not read twice.
        key = digest([turns, options])
        if key not in self.known:
            self.known[key] = self.call(options, turns, send, json.loads)
        return self.known[key]

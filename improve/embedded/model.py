"""The embedded model: its weights and its runtime."""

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
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from improve.base.errors import BadReply, InputError, RunFailed
from improve.base.safe_text import brief, digest, keyless_env, plain
from improve.base.vocabulary import T
from improve.embedded.convert import convert
from improve.embedded.jobs import stock_rubric
from improve.models.calls import Calls
from improve.models.model import Model
from improve.models.openai import OpenAI
from improve.models.replies import Parts, Schema, dig, portable
from improve.models.transport import unusable_proxy

DEFAULT_EMBEDDED = "HuggingFaceTB/SmolLM3-3B"
READY_BUILDS = "ggml-org/SmolLM3-3B-GGUF"  # of the default, which spare the conversion
# Of a repository's builds, the first of these is taken. Any other comes next, and unquantised last.
QUANTISATIONS = ("q4_k_m", "q4_k", "q5_k_m", "q5_k", "q6_k", "q8_0", "q5_", "q4_")
UNQUANTISED = re.compile(r"(?i)(?:bf|fp?)(16|32)")
SHARD = re.compile(r"-\d{5}-of-(\d{5})(?=\.gguf$)")
RUNTIME = ["xllamacpp", "gguf", "huggingface_hub"]
HUB_REPOSITORY = re.compile(r"\w[\w.-]*/[\w.-]+(?<!gguf)")
HUB_TIMEOUT = 15  # seconds
CHECKPOINT_FILE = re.compile(
    r"(config|tokenizer|tokenizer_config)\.json|chat_template\.jinja|model[-\w]*\.safetensors"
)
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


def best_build(paths: Iterable[str]) -> list[str]:
    """Of some file names, those of one whole GGUF model, with its first shard first."""
    builds = defaultdict(list)
    for name in sorted(paths):
        if name.endswith(".gguf") and not re.search("(?i)mmproj|imatrix.gguf", name):
            builds[SHARD.sub(r"-of-\1", name)].append(name)

    def is_whole(files: Sequence[str]) -> bool:
        shard = SHARD.search(files[0])
        return not shard or len(files) == int(shard[1])

    def rank(files: Sequence[str]) -> int:
        for place, kind in enumerate(QUANTISATIONS):
            if kind in files[0].lower():
                return place
        bits = UNQUANTISED.search(files[0])
        return len(QUANTISATIONS) + (int(bits[1]) if bits else 0)

    return min(filter(is_whole, builds.values()), key=rank, default=[])


def build_in(folder: Path) -> Path | None:
    files = best_build(str(file.relative_to(folder)) for file in folder.rglob("*.gguf"))
    return folder / files[0] if files else None


def home_of(source: str) -> Path:
    """Where a model's weights are kept."""
    import huggingface_hub as hub

    return hub.cached_assets_path("auto-improve") / re.sub(r"\W", "-", source)


def files_of(repository: str) -> list[str]:
    import huggingface_hub as hub

    listing = hub.model_info(repository, timeout=HUB_TIMEOUT).siblings or []
    return [file.rfilename for file in listing]


@contextmanager
def explaining_downloads(source: str) -> Iterator[None]:
    import httpx2

    try:
        yield
    except ImportError as error:  # of what a SOCKS proxy needs
        raise InputError(unusable_proxy(error)) from error
    except (OSError, ValueError, httpx2.HTTPError) as error:
        raise RunFailed(
            f"Could not download {source}: {brief(str(error), 100)}. "
            "Check the name and the network."
        ) from error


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
                "(for the lone script: pip install xllamacpp gguf huggingface_hub)."
            )
        on_disk = Path(source).expanduser().exists()
        if source and not on_disk and not HUB_REPOSITORY.fullmatch(source):
            raise InputError(
                f"There is no model at {source}. "
                "Give a .gguf file, a folder or a Hugging Face repository."
            )
        self.source = source
        self.default = DEFAULT_EMBEDDED  # what is loaded where there is no source
        self.system_suffix = ""
        self.stack = stack
        self.url = ""
        self.starting = threading.Lock()
        self.known: dict[str, dict[str, float]] = {}  # the odds that were already read
        self.password = os.urandom(16).hex()  # keeps other users of this machine off the server
        self.headers = {"Authorization": f"Bearer {self.password}"}

    def stock_rubric(self, goal: str) -> str:
        return stock_rubric(goal)

    def start(self) -> None:
        """Fetch the weights and start the runtime, unless that is done."""
        with self.starting:
            if not self.url:
                weights = self.weights()
                if "smollm3" in str(weights).lower():
                    # Or its template adds the date, so that its answers change from day to day.
                    self.system_suffix = "/system_override"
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

    def weights(self) -> Path:
        """The GGUF file to load, downloaded and converted where need be."""
        given = Path(self.source).expanduser()
        if self.source and given.is_file():
            return given
        if self.source and given.is_dir():
            home = home_of(self.source)
            return build_in(given) or build_in(home) or self._converted(self.source, given)

        source = self.source or self.default
        return build_in(home_of(source)) or self._fetched(source)

    def _fetched(self, source: str) -> Path:
        home = home_of(source)
        if source == DEFAULT_EMBEDDED:
            with suppress(RunFailed), explaining_downloads(READY_BUILDS):
                paths = [name for name in files_of(READY_BUILDS) if "q8_0" in name.lower()]
                self._download(READY_BUILDS, best_build(paths), home)
        if not build_in(home):
            with explaining_downloads(source):
                self.download(source, home)
        return build_in(home) or self._converted(source, home)

    def _converted(self, source: str, checkpoint: Path) -> Path:
        self.calls.say(f"Converting {source} for llama.cpp, once.")
        target = home_of(source) / "q8_0.gguf"
        convert(checkpoint, target)
        for downloaded in target.parent.glob("*.safetensors"):
            downloaded.unlink()
        return target

    def download(self, source: str, home: Path) -> None:
        """Fetch one GGUF build of a repository, or where it has none, its checkpoint."""
        available = files_of(source)
        checkpoint = [name for name in available if CHECKPOINT_FILE.fullmatch(name)]
        self._download(source, best_build(available) or checkpoint, home)

    def _download(self, source: str, paths: Sequence[str], home: Path) -> None:
        import huggingface_hub as hub

        if not paths:
            raise RunFailed(f"{source} holds no whole model. Give a repository that has GGUF.")
        urls = [hub.hf_hub_url(source, name) for name in paths]
        size = sum(hub.get_hf_file_metadata(url, timeout=HUB_TIMEOUT).size or 0 for url in urls)
        self.calls.say(f"Downloading {source} ({size / 1e9:.1f} GB), once, to {home}.")
        for name in paths:
            hub.hf_hub_download(source, name, local_dir=home)

    def choice(self, turns: Sequence[str], schema: Schema | None = None, **options: Any) -> Any:
        system = turns[0] + self.system_suffix if turns[0] else ""
        return super().choice([system, *turns[1:]], schema, **options)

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
                chances[entry["token"].strip()] += math.exp(entry["logprob"])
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

"""Finding, downloading and converting the embedded model's weights."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from improve.base.errors import InputError, RunFailed
from improve.base.safe_text import brief, digest
from improve.embedded.convert import convert
from improve.models.transport import unusable_proxy

Say = Callable[[str], None]

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
READY_BUILDS = "ggml-org/SmolLM3-3B-GGUF"  # of the default, which spare the conversion
ENTAILMENT_MODEL = "cross-encoder/nli-deberta-v3-small"
ENTAILMENT_FILES = ("tokenizer.json", "model.safetensors")
# Of a repository's builds, the first of these is taken. Any other comes next, and unquantised last.
QUANTISATIONS = ("q4_k_m", "q4_k", "q4_0", "q5_k_m", "q5_k", "q6_k", "q8_0", "q5_", "q4_")
UNQUANTISED = re.compile(r"(?i)(?:bf|fp?)(16|32)")
SHARD = re.compile(r"-\d{5}-of-(\d{5})(?=\.gguf$)")
HUB_TIMEOUT = 15  # seconds
CHECKPOINT_FILE = re.compile(
    r"(config|tokenizer|tokenizer_config)\.json|chat_template\.jinja|model[-\w]*\.safetensors"
)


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


def download(source: str, paths: Sequence[str], home: Path, say: Say) -> None:
    import huggingface_hub as hub

    if not paths:
        raise RunFailed(f"{source} holds no whole model. Give a repository that has GGUF.")
    urls = [hub.hf_hub_url(source, name) for name in paths]
    size = sum(hub.get_hf_file_metadata(url, timeout=HUB_TIMEOUT).size or 0 for url in urls)
    say(f"Downloading {source} ({size / 1e9:.1f} GB), once, to {home}.")
    for name in paths:
        hub.hf_hub_download(source, name, local_dir=home)


def converted(source: str, checkpoint: Path, home: Path, say: Say) -> Path:
    say(f"Converting {source} for llama.cpp, once.")
    build = convert(checkpoint, home)
    for downloaded in home.glob("*.safetensors"):
        downloaded.unlink()
    return build


def weights_in(folder: Path, say: Say) -> Path:
    """A folder's GGUF build, or one made of the checkpoint that it now holds."""
    folder = folder.resolve()
    stamps = [(file.name, file.stat().st_mtime_ns) for file in sorted(folder.glob("*.safetensors"))]
    home = home_of(f"{folder.name}-{digest([str(folder), stamps])}")
    return build_in(folder) or build_in(home) or converted(str(folder), folder, home, say)


def weights_from_hub(source: str, say: Say) -> Path:
    """One GGUF build of a repository or, where it has none, one made of its checkpoint."""
    home = home_of(source)
    if source == DEFAULT_MODEL and not build_in(home):
        with suppress(RunFailed), explaining_downloads(READY_BUILDS):
            download(READY_BUILDS, best_build(files_of(READY_BUILDS)), home, say)
    if not build_in(home):
        with explaining_downloads(source):
            available = files_of(source)
            checkpoint = [name for name in available if CHECKPOINT_FILE.fullmatch(name)]
            download(source, best_build(available) or checkpoint, home, say)
    return build_in(home) or converted(source, home, home, say)


def entailment_weights(say: Say) -> Path:
    """The folder of the model that checks meaning."""
    home = home_of(ENTAILMENT_MODEL)
    if not all((home / name).exists() for name in ENTAILMENT_FILES):
        with explaining_downloads(ENTAILMENT_MODEL):
            download(ENTAILMENT_MODEL, ENTAILMENT_FILES, home, say)
    return home

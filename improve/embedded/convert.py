"""Converting a checkpoint for llama.cpp."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from improve.base.errors import InputError
from improve.text.files import read_text

if TYPE_CHECKING:  # slow libraries are imported where they are first needed
    from gguf import GGMLQuantizationType, GGUFWriter

# The checkpoints that we can convert: (model type, vocabulary size) -> llama.cpp's tokenizer, and
# the precision. At 4 bits SmolLM2 judges half as many pairs right.
FAMILIES = {("llama", 49152): ("smollm", "Q8_0"), ("smollm3", 128256): ("smaug-bpe", "Q4_0")}


def convert(folder: Path, home: Path) -> Path:
    """Write a SmolLM checkpoint into `home` as quantised GGUF, and return that file."""
    import gguf

    described = {file.stem: json.loads(file.read_bytes()) for file in folder.glob("*.json")}
    config = described.get("config", {})
    tokenizer = described.get("tokenizer", {})
    chat = described.get("tokenizer_config", {})
    family = FAMILIES.get((config.get("model_type", ""), config.get("vocab_size", 0)))
    is_bfloat16 = "bfloat16" in (config.get("torch_dtype"), config.get("dtype"))
    if not family or not tokenizer or not is_bfloat16:
        raise InputError(
            f"{folder} holds neither GGUF nor a SmolLM checkpoint. Give a GGUF build of the model."
        )

    splitter, precision = family
    target = home / f"{precision.lower()}.gguf"
    home.mkdir(exist_ok=True)
    unfinished = target.with_suffix(f".{os.getpid()}")
    writer = gguf.GGUFWriter(unfinished, config["model_type"])
    add_architecture(writer, config)
    add_tokenizer(writer, splitter, tokenizer, chat["eos_token"])
    writer.add_chat_template(chat.get("chat_template") or read_text(folder / "chat_template.jinja"))
    tensors = [
        tensor
        for file in sorted(folder.glob("*.safetensors"))
        for tensor in tensors_in(file, config, precision)
    ]
    for tensor in tensors:
        tensor.announce(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for tensor in tensors:  # one at a time, so that the model is never in memory as a whole
        writer.write_tensor_data(tensor.quantised())
    writer.close()
    return unfinished.replace(target)


def add_architecture(writer: GGUFWriter, config: Mapping[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: GGUFWriter, family: str, tokenizer: Mapping[str, Any], end: str) -> None:
    from gguf import TokenType

    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | special
    tokens = sorted(ids, key=ids.get)
    kinds = [TokenType.CONTROL if token in special else TokenType.NORMAL for token in tokens]
    # A merge is written either as "a b" or as ["a", "b"].
    merges = [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges(merges)
    writer.add_eos_token_id(ids[end])
    writer.add_add_bos_token(False)


@dataclass(frozen=True)
class Tensor:
    """Where a checkpoint holds one tensor, as bfloat16."""

    name: str  # as llama.cpp has it
    file: Path
    offset: int
    shape: tuple[int, ...]
    rotary_heads: int  # 0 unless it is a query or a key
    kind: GGMLQuantizationType

    def announce(self, writer: GGUFWriter) -> None:
        import gguf
        import numpy as np

        size = math.prod(gguf.quant_shape_to_byte_shape(self.shape, self.kind))
        writer.add_tensor_info(self.name, self.shape, np.dtype(np.float32), size, self.kind)

    def quantised(self) -> Any:
        import gguf
        import numpy as np

        halves = np.fromfile(self.file, np.uint16, math.prod(self.shape), offset=self.offset)
        values = halves.astype(np.uint32).reshape(self.shape)
        values <<= 16  # a bfloat16 is the upper half of a float32
        if self.rotary_heads:
            values = interleave_halves(values, self.rotary_heads)
        return gguf.quantize(values.view(np.float32), self.kind)


def tensors_in(file: Path, config: Mapping[str, Any], precision: str) -> Iterator[Tensor]:
    """Of one safetensors file. It is read here, since its library needs torch for bfloat16."""
    import gguf

    name_map = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    # The file is the length of its header in 8 bytes, that header in JSON, and then the data.
    with file.open("rb") as stream:
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        data_start = stream.tell()
    for name, entry in header.items():
        stored_as = name_map.get_name(name, try_suffixes=[".weight"])
        if stored_as:
            offset = data_start + entry["data_offsets"][0]
            rotary_heads = heads.get(name.split(".")[-2], 0)
            shape = tuple(entry["shape"])
            # The embeddings also choose each next token, which takes the finer precision.
            bits = "Q8_0" if stored_as == "token_embd.weight" else precision
            kind = gguf.GGMLQuantizationType[bits if len(shape) > 1 else "F32"]
            yield Tensor(stored_as, file, offset, shape, rotary_heads, kind)


def interleave_halves(tensor: Any, heads: int) -> Any:
    """Order the rows of each rotary head as llama.cpp does."""
    return tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)

"""A small model that tells whether one sentence follows from another."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

Array = NDArray[np.float32]

# The shape of DeBERTa-v3-small (He et al., 2021), as its config.json gives it.
LAYERS = 6
HEADS = 12
HEAD_SIZE = 64
LONGEST = 512  # tokens
EXACT_DISTANCE = 128  # tokens that are further apart share a position, on a logarithmic scale
ENTAILED = 1  # of its three labels; the others are "contradicted" and "neutral"


def gelu(x: Array) -> Array:
    result: Array = 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return result


def softmax(x: Array) -> Array:
    raised: Array = np.exp(x - x.max(-1, keepdims=True))
    raised /= raised.sum(-1, keepdims=True)
    return raised


def relative_positions(length: int) -> NDArray[np.intp]:
    """For each two tokens, the row of the position table that says how far apart they are."""
    distance = np.subtract.outer(np.arange(length), np.arange(length))
    far = np.maximum(abs(distance), EXACT_DISTANCE) / EXACT_DISTANCE
    steps = np.ceil(np.log(far) / math.log((LONGEST - 1) / EXACT_DISTANCE) * (EXACT_DISTANCE - 1))
    bucket = np.sign(distance) * (np.minimum(abs(distance), EXACT_DISTANCE) + steps)
    rows: NDArray[np.intp] = (bucket + 2 * EXACT_DISTANCE).astype(np.intp)
    return rows


class Entailment:
    """Runs the checkpoint with numpy, which spares users the gigabytes of torch."""

    def __init__(self, folder: Path) -> None:
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        stored = load_file(folder / "model.safetensors")
        self.weights = {name.removeprefix("deberta."): value for name, value in stored.items()}
        table = self.normalised(self.weights["encoder.rel_embeddings.weight"], "encoder")
        self.layers = [f"encoder.layer.{n}" for n in range(LAYERS)]
        self.positions = {
            (layer, role): self.heads(table, layer, role).swapaxes(1, 2)
            for layer in self.layers
            for role in ("query", "key")
        }

    def knows(self, word: str) -> bool:
        """Whether it is among the model's 128,000 tokens, which serve as a dictionary."""
        return self.tokenizer.token_to_id(f"▁{word}") is not None

    def chance(self, premise: str, claim: str) -> float:
        """That the claim follows from the premise. It is 0 where the two are too long to read."""
        tokens = self.tokenizer.encode((premise, claim)).ids
        if len(tokens) > LONGEST:
            return 0
        x = self.normalised(self.weights["embeddings.word_embeddings.weight"][tokens], "embeddings")
        rows = relative_positions(len(tokens))[None]
        for layer in self.layers:
            attended = self.dense(self.attend(x, layer, rows), f"{layer}.attention.output.dense")
            x = self.normalised(x + attended, f"{layer}.attention.output")
            inner = gelu(self.dense(x, f"{layer}.intermediate.dense"))
            x = self.normalised(x + self.dense(inner, f"{layer}.output.dense"), f"{layer}.output")
        pooled = gelu(self.dense(x[0], "pooler.dense"))
        return float(softmax(self.dense(pooled, "classifier"))[ENTAILED])

    def attend(self, x: Array, layer: str, rows: NDArray[np.intp]) -> Array:
        """Each token weighs another by both their contents, and by each one's distance."""
        query, key, value = (self.heads(x, layer, role) for role in ("query", "key", "value"))
        scores = query @ key.swapaxes(1, 2)
        scores += np.take_along_axis(query @ self.positions[layer, "key"], rows, 2)
        from_keys = (key @ self.positions[layer, "query"]).swapaxes(1, 2)
        scores += np.take_along_axis(from_keys, rows, 1)
        mixed = softmax(scores / math.sqrt(3 * HEAD_SIZE)) @ value
        return mixed.swapaxes(0, 1).reshape(x.shape)

    def heads(self, x: Array, layer: str, role: str) -> Array:
        projected = self.dense(x, f"{layer}.attention.self.{role}_proj")
        return projected.reshape(len(x), HEADS, HEAD_SIZE).swapaxes(0, 1)

    def dense(self, x: Array, name: str) -> Array:
        result: Array = x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]
        return result

    def normalised(self, x: Array, name: str) -> Array:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-7)
        result: Array = x * self.weights[f"{name}.LayerNorm.weight"]
        result += self.weights[f"{name}.LayerNorm.bias"]
        return result

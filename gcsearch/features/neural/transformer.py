"""DINOv2 (Oquab et al., 2023), written once for every runtime."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Tensor = TypeVar("Tensor")

NORM_EPSILON = 1e-6
_PIXEL_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
_PIXEL_DEVIATION = 255 * np.array([0.229, 0.224, 0.225], np.float32)
_DELICATE_BLOCKS = 0, 2  # Their hidden units have outliers that 8 bits cannot span.


@dataclass(frozen=True, eq=False)
class Linear:
    """``x @ weight + bias``. An ``exact`` one must not be quantised."""

    weight: Floats
    bias: Floats
    exact: bool = False


class Ops(Protocol[Tensor]):
    """What a runtime provides, on tensors of (n_images, n_tokens, width)."""

    def linear(self, x: Tensor, layer: Linear) -> Tensor: ...

    def add(self, x: Tensor, y: Tensor) -> Tensor: ...

    def gelu(self, x: Tensor) -> Tensor: ...

    def norm(self, x: Tensor) -> Tensor:
        """Layer normalisation, without gain or bias."""

    def attend(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
        """Multi-head attention, with a (n_images, 1, n_queries, n_keys) bias on its logits."""


@dataclass(frozen=True)
class _Block:
    query: Linear
    key: Linear
    value: Linear
    mix: Linear
    widen: Linear
    narrow: Linear

    def finish(self, ops: Ops[Tensor], x: Tensor, attended: Tensor) -> Tensor:
        x = ops.add(x, ops.linear(attended, self.mix))
        return ops.add(x, ops.linear(ops.gelu(ops.linear(ops.norm(x), self.widen)), self.narrow))


class Transformer:
    """The network's weights, rearranged so that they survive quantisation.

    Gains and biases are folded into the linear layers, and the residual stream is rotated, which
    spreads its few large channels over all (as in QuaRot, Ashkboos et al., 2024). The outputs
    are unchanged.
    """

    def __init__(self, tensors: Mapping[str, Floats], heads: int) -> None:
        kernel = tensors["embeddings.patch_embeddings.projection.weight"]
        self.heads, self.width, self.patch = heads, len(kernel), kernel.shape[-1]
        rotation = _rotation(self.width)

        def reading(norm: str, weight: Floats, bias: Floats, exact: bool = False) -> Linear:
            gain, shift = tensors[f"{norm}.weight"], tensors[f"{norm}.bias"]
            return Linear(rotation.T @ (weight * gain).T, bias + weight @ shift, exact)

        def writing(gain: Floats, weight: Floats, bias: Floats, exact: bool = False) -> Linear:
            return Linear((weight.T * gain) @ rotation, (bias * gain) @ rotation, exact)

        def block(number: int) -> _Block:
            at = f"encoder.layer.{number}"

            def layer(name: str) -> tuple[Floats, Floats]:
                return tensors[f"{at}.{name}.weight"], tensors[f"{at}.{name}.bias"]

            gains = tensors[f"{at}.layer_scale1.lambda1"], tensors[f"{at}.layer_scale2.lambda1"]
            return _Block(
                reading(f"{at}.norm1", *layer("attention.attention.query")),
                reading(f"{at}.norm1", *layer("attention.attention.key")),
                reading(f"{at}.norm1", *layer("attention.attention.value")),
                writing(gains[0], *layer("attention.output.dense")),
                reading(f"{at}.norm2", *layer("mlp.fc1")),
                writing(gains[1], *layer("mlp.fc2"), number in _DELICATE_BLOCKS),
            )

        self.blocks = [block(n) for n in range(sum("norm1.weight" in name for name in tensors))]
        identity, zeros = np.eye(self.width, dtype=np.float32), np.zeros(self.width, np.float32)
        self._output = reading("layernorm", identity, zeros, exact=True)

        per_byte = kernel.transpose(2, 3, 1, 0) / _PIXEL_DEVIATION[:, None]
        self._input = Linear(per_byte.reshape(-1, self.width) @ rotation, zeros, exact=True)
        bias = tensors["embeddings.patch_embeddings.projection.bias"]
        bias = bias - _PIXEL_MEAN @ per_byte.sum(axis=(0, 1))
        places = tensors["embeddings.position_embeddings"][0]
        side = round((len(places) - 1) ** 0.5)
        self.class_token = (tensors["embeddings.cls_token"][0, 0] + places[0]) @ rotation
        self.places = ((places[1:] + bias) @ rotation).reshape(side, side, self.width)

    def encode(self, ops: Ops[Tensor], pixels: Tensor, offsets: Tensor) -> list[Tensor]:
        """The output tokens, then each block's keys and values.

        A row of ``pixels`` holds a patch's bytes, and ``offsets`` its position's embedding. The
        first rows hold zeros and the class token.
        """
        x = ops.add(ops.linear(pixels, self._input), offsets)
        memory = []
        for block in self.blocks:
            normed = ops.norm(x)
            query, key, value = (
                ops.linear(normed, layer) for layer in (block.query, block.key, block.value)
            )
            x = block.finish(ops, x, ops.attend(query, key, value, None))
            memory += [key, value]
        return [ops.linear(ops.norm(x), self._output), *memory]

    def summarise(
        self, ops: Ops[Tensor], x: Tensor, bias: Tensor, memory: Sequence[Tensor]
    ) -> Tensor:
        """Run further class tokens past `encode`'s keys and values, each seeing its own few."""
        for block, key, value in zip(self.blocks, memory[::2], memory[1::2], strict=True):
            query = ops.linear(ops.norm(x), block.query)
            x = block.finish(ops, x, ops.attend(query, key, value, bias))
        return ops.linear(ops.norm(x), self._output)


def _rotation(width: int) -> Floats:
    """A random orthogonal matrix that keeps the all-ones vector, and so commutes with `norm`."""
    bases = []
    for columns in np.random.RandomState(0).standard_normal((2, width, width)):
        columns[:, 0] = 1
        basis, triangle = np.linalg.qr(columns)
        bases.append(basis * np.sign(np.diag(triangle)))
    return np.asarray(bases[0] @ bases[1].T, np.float32)

"""Run the transformer in 8-bit integers, with ONNX Runtime."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from gcsearch.features.neural.transformer import NORM_EPSILON, Floats, Linear, Transformer

# Unless told before it loads, ONNX Runtime reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

_FUSED = "com.microsoft"
_LARGEST_WEIGHT = 63  # With 8 bits, sums would saturate on x86 processors that lack VNNI.


class CpuRuntime:
    """Each call keeps to one core and releases the GIL: call it from a thread per core."""

    def __init__(self, transformer: Transformer) -> None:
        graph = _Graph(transformer)
        outputs = transformer.encode(graph, "pixels", "offsets")
        self._memory = outputs[1:]
        self._encoder = graph.session(["pixels", "offsets"], outputs)

        graph = _Graph(transformer, "summary ")
        output = transformer.summarise(graph, "tokens", "bias", self._memory)
        self._summariser = graph.session(["tokens", "bias", *self._memory], [output])

    def encode(self, pixels: NDArray[np.uint8], offsets: Floats) -> tuple[Floats, Any]:
        inputs = {"pixels": pixels[None].astype(np.float32), "offsets": offsets[None]}
        tokens, *memory = self._encoder.run(None, inputs)
        return tokens[0], memory

    def summarise(self, tokens: Floats, bias: Floats, memory: Any) -> Floats:
        inputs = {"tokens": tokens[None], "bias": bias[None, None]}
        inputs.update(zip(self._memory, memory, strict=True))
        summaries: Floats = self._summariser.run(None, inputs)[0][0]
        return summaries


class _Graph:
    """`Ops` that write an ONNX graph. A tensor is the name of a value in it."""

    def __init__(self, transformer: Transformer, prefix: str = "") -> None:
        self._heads, self._prefix = transformer.heads, prefix
        self._model = helper.make_model(
            helper.make_graph([], "transformer", [], []),
            opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(_FUSED, 1)],
            ir_version=10,
        )
        self._unit_gain = self._constant(np.ones(transformer.width, np.float32))

    def linear(self, x: str, layer: Linear) -> str:
        bias = self._constant(layer.bias)
        if layer.exact:
            return self.add(self._node("MatMul", x, self._constant(layer.weight)), bias)
        steps = np.abs(layer.weight).max(axis=0) / _LARGEST_WEIGHT + np.float32(1e-20)
        whole = self._constant(np.rint(layer.weight / steps).astype(np.int8))
        inputs = x, whole, self._constant(steps), "", bias
        return self._node("DynamicQuantizeMatMul", *inputs, domain=_FUSED)

    def add(self, x: str, y: str) -> str:
        return self._node("Add", x, y)

    def gelu(self, x: str) -> str:
        return self._node("Gelu", x)

    def norm(self, x: str) -> str:
        return self._node("LayerNormalization", x, self._unit_gain, epsilon=NORM_EPSILON)

    def attend(self, query: str, key: str, value: str, bias: str | None) -> str:
        inputs = query, key, value, *(("", "", bias) if bias else ())
        return self._node("MultiHeadAttention", *inputs, domain=_FUSED, num_heads=self._heads)

    def session(self, inputs: Sequence[str], outputs: Sequence[str]) -> Any:
        graph = self._model.graph
        for names, ends in ((inputs, graph.input), (outputs, graph.output)):
            ends.extend(helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in names)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # It would keep a plan for every shape of image.
        return onnxruntime.InferenceSession(
            self._model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def _node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self._prefix}value {len(self._model.graph.node)}"
        self._model.graph.node.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant {len(self._model.graph.initializer)}"
        self._model.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

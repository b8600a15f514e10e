"""The innermost loop of a scan: add up weighted bitmaps, in vector instructions.

The lists are counted side by side in half bytes, which takes only shifts, masks and additions. The
IR names no processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from gcsearch.vectors import as_arrays, pick, repeated

LINE = 64
"""Bytes of each list that are added at once: a cache line, whose counts stay in registers."""

_GROUP = 15  # The most that half a byte counts.
_AHEAD = 4 * LINE  # The processor cannot foresee reads from so many lists in turn.
_INT = ir.IntType(32)
_BYTES = ir.VectorType(ir.IntType(8), LINE)
_WORDS = ir.VectorType(ir.IntType(64), LINE // 8)


@njit(cache=True, nogil=True)
def add_lists(
    lists: NDArray[np.uint8], rows: NDArray[np.intp], weights: NDArray[Any], sums: NDArray[Any]
) -> None:
    """Give each bit the summed weights of the ``rows`` that set it. The arrays are contiguous.

    Parameters
    ----------
    lists : (n_lists, n_bytes)
        At least a `LINE` wide.
    rows, weights : (n_terms,)
    sums : (8 * n_bytes,)
        Of the same type as ``weights``, which must hold the sum of their magnitudes.
    """
    # A negative weight counts where its bit is clear, from a sum that starts as much lower.
    terms, groups = np.empty((len(rows), 2), np.int64), np.empty((len(rows), 3), np.int64)
    n_terms = n_groups = least = magnitude = heaviest = 0
    while magnitude <= heaviest:
        magnitude, first = magnitude + 1, n_terms
        for at, weight in enumerate(weights):
            heaviest = max(heaviest, abs(weight))
            if abs(weight) == magnitude:
                terms[n_terms] = rows[at] * lists.shape[1], -1 if weight < 0 else 0
                n_terms, least = n_terms + 1, least + min(weight, 0)
        for start in range(first, n_terms, _GROUP):
            groups[n_groups] = start, min(start + _GROUP, n_terms), magnitude
            n_groups += 1
    for start in range(0, lists.shape[1], LINE):
        _add_line(lists, terms, groups, sums, n_groups, least, min(start, lists.shape[1] - LINE))


@intrinsic
def _add_line(
    _typing: Any,
    lists: Any,
    terms: Any,
    groups: Any,
    sums: Any,
    n_groups: Any,
    least: Any,
    start: Any,
) -> Any:
    """`add_lists` for one `LINE`. Nothing is checked.

    A term is its list's offset and a mask that flips it. A group is a range of terms, and the
    magnitude of their weights.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        *arrays, n_groups, least, start = arguments
        lists, terms, groups, sums = as_arrays(context, builder, signature.args[:4], arrays)
        number = context.get_data_type(signature.args[3].dtype)
        vector = ir.VectorType(number, LINE)
        pairs = ir.VectorType(ir.IntType(16), LINE * number.width // 16)

        least = repeated(builder, builder.trunc(least, number), LINE)
        totals = [cgutils.alloca_once_value(builder, least) for _ in range(8)]
        with cgutils.for_range(builder, n_groups) as group:
            first, end, magnitude = _row(builder, groups, group.index, 3)
            factor = repeated(builder, builder.trunc(magnitude, pairs.element), pairs.count)
            counts = _count(builder, builder.gep(lists.data, [start]), terms, first, end)
            for total, count in zip(totals, counts, strict=True):
                # Few processors multiply bytes. Two at once never carry, as the sums fit.
                count = builder.bitcast(builder.zext(count, vector), pairs)
                _increase(builder, total, builder.bitcast(builder.mul(count, factor), vector))

        high_bit_first = [builder.load(total) for total in reversed(totals)]
        target = builder.gep(sums.data, [builder.mul(start, start.type(8))])
        ordered = _interleave(builder, high_bit_first)
        builder.store(ordered, builder.bitcast(target, ordered.type.as_pointer()), align=1)

    return types.void(lists, terms, groups, sums, *[types.int64] * 3), generate


def _count(builder: Any, line: Any, terms: Any, first: Any, end: Any) -> list[Any]:
    """For each bit of a byte, lowest first, how many terms set it in each byte of the line."""
    halves = [cgutils.alloca_once_value(builder, _WORDS(None)) for _ in range(4)]
    with cgutils.for_range(builder, end, first) as term:
        offset, flip = _row(builder, terms, term.index, 2)
        address = builder.gep(line, [offset])
        _prefetch(builder, builder.gep(address, [offset.type(_AHEAD)]))
        words = builder.load(builder.bitcast(address, _WORDS.as_pointer()), align=1)
        words = builder.xor(words, repeated(builder, flip, _WORDS.count))
        for bit, counter in enumerate(halves):
            _increase(builder, counter, _field(builder, words, bit, 0x11))
    return [
        builder.bitcast(_field(builder, builder.load(counter), shift, 0x0F), _BYTES)
        for shift in (0, 4)
        for counter in halves
    ]


def _field(builder: Any, words: Any, shift: int, mask: int) -> Any:
    """The bits of each byte that ``mask`` selects, once they are shifted down."""
    masks = builder.bitcast(_BYTES([mask] * LINE), _WORDS)
    return builder.and_(builder.lshr(words, _WORDS([shift] * _WORDS.count)), masks)


def _interleave(builder: Any, vectors: list[Any]) -> Any:
    """The first lane of each vector, then the second of each, and so on."""
    if len(vectors) == 1:
        return vectors[0]
    left, right = _interleave(builder, vectors[::2]), _interleave(builder, vectors[1::2])
    count = left.type.count
    return pick(builder, left, right, [at + side for at in range(count) for side in (0, count)])


def _row(builder: Any, array: Any, index: Any, width: int) -> list[Any]:
    first = builder.gep(array.data, [builder.mul(index, index.type(width))])
    return [builder.load(builder.gep(first, [index.type(at)])) for at in range(width)]


def _increase(builder: Any, variable: Any, amount: Any) -> None:
    builder.store(builder.add(builder.load(variable), amount), variable)


def _prefetch(builder: Any, address: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
    for_reading, briefly, as_data = _INT(0), _INT(1), _INT(1)
    prefetch = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
    builder.call(prefetch, [address, for_reading, briefly, as_data])

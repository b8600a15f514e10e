"""A model as plain numbers and lists, and back from ones that nobody vouches for."""

from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcsearch.errors import InputError
from gcsearch.records.descriptors import Features
from gcsearch.records.learning import Model


class _Form(NamedTuple):
    dtype: type[np.number[Any]]
    shape: tuple[str | int, ...]
    least: float
    most: float


# The kernels check neither bounds nor overflow, so everything that they rely on is checked here.
_FORMS = {
    "stumps": _Form(np.int16, ("stumps", 2), 0, 2**15 - 1),
    "weights": _Form(np.int8, ("contexts", "stumps"), -127, 127),
    "floors": _Form(np.int32, ("contexts",), -(2**15), 2**15),
    "gains": _Form(np.int32, ("contexts",), 1, 2**15),
    "views": _Form(np.int32, ("contexts",), 0, 63),
    "biases": _Form(np.int32, ("views", "scales"), -(2**28), 2**28),
    "radii": _Form(np.float32, ("scales",), 1e-6, 1e6),
    "boxes": _Form(np.float32, ("contexts", 4), -1e6, 1e6),
    "midpoint": _Form(np.float64, (), -(2**31), 2**31),
    "spread": _Form(np.float64, (), 1e-6, 2**31),
    "threshold": _Form(np.float64, (), 1e-12, 1 - 1e-12),
}
_MOST_CONTEXTS = 1024
_MOST_VOTES = 2**28


def to_plain(model: Model) -> dict[str, Any]:
    return {part.name: np.asarray(getattr(model, part.name)).tolist() for part in fields(model)}


def from_plain(plain: dict[str, Any], features: Features) -> Model:
    """The model, if it is whole and fits the features."""
    lengths: dict[str | int, int] = {"scales": len(features.radii), 2: 2, 4: 4}
    arrays = {name: _array(name, plain.get(name), form, lengths) for name, form in _FORMS.items()}
    parts: dict[str, Any] = {name: a if a.ndim else a.item() for name, a in arrays.items()}
    model = Model(**parts)
    _check_sense(model, features)
    return model


def _array(name: str, value: object, form: _Form, lengths: dict[str | int, int]) -> NDArray[Any]:
    """``lengths`` has the length of each axis met so far, and learns the others."""
    whole = issubclass(form.dtype, np.integer)
    cells = np.array(value, object)
    if cells.ndim != len(form.shape) or any(
        lengths.setdefault(axis, length) != length or not length
        for axis, length in zip(form.shape, cells.shape, strict=True)
    ):
        shape = " by ".join(map(str, form.shape)) or "one number"
        raise InputError(f"{name!r} is missing, or is not {shape}")
    types = (int,) if whole else (int, float)
    if not all(type(cell) in types and form.least <= cell <= form.most for cell in cells.flat):
        kind = "whole numbers" if whole else "numbers"
        raise InputError(f"{name!r} must hold {kind} from {form.least:,} to {form.most:,}")
    return cells.astype(form.dtype)


def _check_sense(model: Model, features: Features) -> None:
    dims, values = model.stumps.T
    reach = np.abs(model.weights, dtype=np.int64).sum(axis=1)
    demands = {
        f"it has over {_MOST_CONTEXTS:,} contexts": len(reach) <= _MOST_CONTEXTS,
        f"a stump lies outside the {features.name} features": (
            (dims < features.dims) & (values >= 1) & (values <= features.levels)
        ).all(),
        "its stumps are not in increasing order": np.array_equal(
            model.stumps, np.unique(model.stumps, axis=0)
        ),
        "a context has no weight, or too much": ((reach > 0) & (reach < 2**15)).all(),
        "its votes could overflow": model.gains @ (reach + np.abs(model.floors)) <= _MOST_VOTES,
        "its views do not match its biases": set(model.views) == set(range(len(model.biases))),
        f"its radii are not those of the {features.name} features": np.allclose(
            model.radii, features.radii
        ),
    }
    for cause, met in demands.items():
        if not met:
            raise InputError(cause)

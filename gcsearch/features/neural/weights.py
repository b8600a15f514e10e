"""Find a network's files, on the Hugging Face hub or in a folder, and read them."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from gcsearch.errors import WeightsError

_CONFIG, _TENSORS = "config.json", "model.safetensors"


@dataclass(frozen=True)
class Weights:
    """A folder with a DINOv2 model, as ``transformers`` saves it."""

    folder: Path

    @classmethod
    def find(cls, source: str) -> "Weights":
        """A folder, or else a model on the hub, which is downloaded once. No pickle ever is."""
        if Path(source).expanduser().is_file():
            raise WeightsError(
                f"The weights {source!r} are a file: give the folder that holds {_CONFIG} and "
                f"{_TENSORS}."
            )
        folder = Path(source) if Path(source).is_dir() else _from_hub(source)
        if missing := _missing(folder):
            raise WeightsError(
                f"The weights {source!r} have no {missing[0]}. Give a DINOv2 model with its "
                f"{_CONFIG} and {_TENSORS}: no other format is read."
            )
        return cls(folder)

    def digest(self) -> str:
        """The SHA-256 of the tensors' file."""
        with (self.folder / _TENSORS).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def heads(self) -> int:
        """The number of attention heads, which the tensors' shapes do not tell."""
        try:
            config = json.loads((self.folder / _CONFIG).read_bytes())
            if config["model_type"] == "dinov2" and not config.get("use_swiglu_ffn"):
                return int(config["num_attention_heads"])
        except (ValueError, LookupError, TypeError) as error:
            raise WeightsError(f"Cannot read {self.folder / _CONFIG}: {error!r}.") from error
        raise WeightsError(
            f"{self.folder} holds a kind of network that gcsearch cannot run: choose "
            "facebook/dinov2-small, -base or -large, or a fine-tuned copy of one."
        )

    def tensors(self) -> dict[str, NDArray[np.float32]]:
        """By name, without the prefix that a model with a task head gives its backbone."""
        try:
            stored = load_file(self.folder / _TENSORS)
        except (SafetensorError, TypeError) as error:
            raise WeightsError(f"Cannot read {self.folder / _TENSORS}: {error}.") from error
        return {
            name.removeprefix("dinov2."): np.asarray(tensor, np.float32)
            for name, tensor in stored.items()
        }


def _missing(folder: Path) -> list[str]:
    return [name for name in (_CONFIG, _TENSORS) if not (folder / name).is_file()]


def _from_hub(name: str) -> Path:
    files = [_CONFIG, _TENSORS]
    try:
        with suppress(LocalEntryNotFoundError):
            cached = Path(snapshot_download(name, allow_patterns=files, local_files_only=True))
            if not _missing(cached):
                return cached
        return Path(snapshot_download(name, allow_patterns=files))
    except HFValidationError as error:
        raise WeightsError(
            f"There is no folder {name!r} to read the weights from. If they have moved, say where "
            "to with `gcsearch init --weights FOLDER`."
        ) from error
    except OSError as error:
        raise WeightsError(
            f"The weights {name!r} are neither a folder nor to be had from the Hugging Face hub "
            f"({str(error).splitlines()[0].rstrip('.')}). Offline, give `--weights FOLDER`."
        ) from error

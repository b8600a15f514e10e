"""Plain `transformers` inference, for benchmarks.neural to run in a Python that has PyTorch.

Takes a folder of square JPEGs and a file for the first images' tokens, and prints the seconds per
image in float32 and in bfloat16.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel

BATCH = 4


def tokens(model: torch.nn.Module, files: list[Path]) -> torch.Tensor:
    pixels = torch.from_numpy(np.array([Image.open(file).convert("RGB") for file in files])) / 255
    pixels = (pixels - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    with torch.inference_mode():
        return model(pixels.permute(0, 3, 1, 2).to(model.dtype)).last_hidden_state


def main() -> None:
    files = sorted(Path(sys.argv[1]).iterdir())
    model = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    np.save(sys.argv[2], tokens(model, files[:BATCH]).numpy())
    for dtype in torch.float32, torch.bfloat16:
        tokens(model.to(dtype), files[:1])
        start = time.perf_counter()
        for first in range(0, len(files), BATCH):
            tokens(model, files[first : first + BATCH])
        print((time.perf_counter() - start) / len(files))


if __name__ == "__main__":
    main()

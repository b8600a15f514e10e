"""Embeddings from `transformers`, to be run in a Python that has PyTorch.

Takes a folder of images, and prints the seconds per image in float32 and in bfloat16, each at the
best of its batch sizes.
"""

import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

SIDE = 224
BATCHES = 2, 8, 32
IMAGES = 96


def centre_crop(file: Path) -> np.ndarray:
    with Image.open(file) as image:
        image.draft("RGB", (SIDE, SIDE))
        return np.asarray(ImageOps.fit(image.convert("RGB"), (SIDE, SIDE), Image.BILINEAR))


def main() -> None:
    import torch
    from transformers import AutoModel

    files = sorted(Path(sys.argv[1]).iterdir())[:IMAGES]
    model = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]) * 255

    @torch.inference_mode()
    def seconds_each(files: list[Path], batch: int) -> float:
        start = time.perf_counter()
        for first in range(0, len(files), batch):
            pixels = torch.from_numpy(np.array([centre_crop(f) for f in files[first:][:batch]]))
            model(((pixels - mean) / deviation).permute(0, 3, 1, 2).to(model.dtype))
        return (time.perf_counter() - start) / len(files)

    for dtype in torch.float32, torch.bfloat16:
        model.to(dtype)
        for batch in BATCHES:
            seconds_each(files[:batch], batch)
        print(min(seconds_each(files, batch) for batch in BATCHES))


if __name__ == "__main__":
    main()

"""As many distinct photos as a benchmark wants, from the public sets."""

import random
from functools import cache, partial
from pathlib import Path

from PIL import Image, ImageOps

from gcsearch.parallel import map_ahead

FOLDER_IMAGES = 1000


def write_catalogue(data: Path, folder: Path, count: int) -> Path:
    """Fill a folder with seeded JPEGs, a thousand to a subfolder. Those that exist are kept."""
    photos = sorted([*data.glob("caltech101/test/*/*.jpg"), *data.glob("clutter/*/*.jpg")])
    for _ in map_ahead(partial(_write, photos, folder), range(count)):
        pass
    _photo.cache_clear()
    return folder


def _write(photos: list[Path], folder: Path, number: int) -> None:
    """A crop of one photo; every other one has a crop of a second photo pasted in."""
    path = folder / f"{number // FOLDER_IMAGES:03}" / f"{number:06}.jpg"
    if path.exists():
        return
    rng = random.Random(number)
    image = _crop(rng.choice(photos), rng)
    if number % 2:
        inset = _crop(rng.choice(photos), rng)
        share = rng.uniform(0.3, 0.6)
        inset.thumbnail((share * image.width, share * image.height))
        corner = (
            rng.randint(0, image.width - inset.width),
            rng.randint(0, image.height - inset.height),
        )
        image.paste(inset, corner)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, quality=90, comment=str(number))


def _crop(path: Path, rng: random.Random) -> Image.Image:
    photo = _photo(path)
    left, right = (rng.uniform(0, 0.15) * photo.width for _ in range(2))
    top, bottom = (rng.uniform(0, 0.15) * photo.height for _ in range(2))
    crop = photo.crop((left, top, photo.width - right, photo.height - bottom))
    return ImageOps.mirror(crop) if rng.random() < 0.5 else crop


@cache
def _photo(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return image.convert("RGB")

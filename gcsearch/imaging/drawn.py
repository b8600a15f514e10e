"""Seeded drawings of objects in cluttered landscapes, for the demo."""

import colorsys
import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import numpy as np
from PIL import Image, ImageDraw

from gcsearch.errors import InputError
from gcsearch.records.descriptors import Pixels
from gcsearch.records.labels import Box

WIDTH, HEIGHT = 400, 300
OVERSAMPLING = 2  # Pillow does not smooth edges, so draw larger and reduce.

Colour = tuple[int, int, int]
INK, WHITE, GLASS, WOOD = (43, 45, 60), (252, 250, 244), (196, 228, 242), (124, 88, 66)
PAINT_HUES = (0.0, 0.03, 0.08, 0.52, 0.57, 0.62, 0.76, 0.95)  # No green: the landscape has it.


@dataclass(frozen=True)
class Pen:
    """Draws in a square of 100 units, which spans ``size`` pixels from (``left``, ``top``)."""

    canvas: ImageDraw.ImageDraw
    left: float = 0
    top: float = 0
    size: float = 100

    def shape(self, colour: Colour, *xy: float) -> None:
        self.canvas.polygon(self._points(xy), colour)

    def block(self, colour: Colour, *corners: float, radius: float = 0) -> None:
        box = [(round(x), round(y)) for x, y in self._points(corners)]
        self.canvas.rounded_rectangle(box, self._length(radius) if radius else 0, colour)

    def line(self, colour: Colour, width: float, *xy: float) -> None:
        self.canvas.line(self._points(xy), colour, self._length(width), joint="curve")

    def oval(self, colour: Colour, x: float, y: float, across: float, down: float = 0) -> None:
        down = down or across
        self.canvas.ellipse(self._points((x - across, y - down, x + across, y + down)), colour)

    def ring(self, colour: Colour, width: float, x: float, y: float, radius: float) -> None:
        box = self._points((x - radius, y - radius, x + radius, y + radius))
        self.canvas.ellipse(box, outline=colour, width=self._length(width))

    def _points(self, xy: tuple[float, ...]) -> list[tuple[float, float]]:
        unit = self.size / 100
        return [
            ((self.left + x * unit) * OVERSAMPLING, (self.top + y * unit) * OVERSAMPLING)
            for x, y in zip(xy[::2], xy[1::2], strict=True)
        ]

    def _length(self, units: float) -> int:
        return max(1, round(units * self.size / 100 * OVERSAMPLING))


def _colour(hue: float, lightness: float, saturation: float) -> Colour:
    red, green, blue = colorsys.hls_to_rgb(hue % 1, lightness, saturation)
    return round(red * 255), round(green * 255), round(blue * 255)


def _paints(rng: Random) -> tuple[Colour, Colour]:
    """A strong colour, and a lighter one that goes with it."""
    hue = rng.choice(PAINT_HUES) + rng.uniform(-0.015, 0.015)
    strong = _colour(hue, rng.uniform(0.38, 0.52), rng.uniform(0.5, 0.7))
    return strong, _colour(rng.choice((hue, 0.12)), rng.uniform(0.76, 0.86), 0.8)


def _bicycle(pen: Pen, rng: Random) -> None:
    paint, _ = _paints(rng)
    radius, seat, bar = rng.uniform(18, 20), rng.uniform(22, 27), rng.uniform(18, 23)
    for hub in (21, 79):
        for turn in np.linspace(0, 2 * math.pi, 12, endpoint=False) + rng.random():
            x, y = (radius - 1) * math.cos(turn), (radius - 1) * math.sin(turn)
            pen.line(WHITE, 0.5, hub, 62, hub + x, 62 + y)
        pen.ring(INK, 3, hub, 62, radius)
    pen.line(INK, 1.8, 38, 35, 35, seat)
    pen.line(paint, 2.8, 38, 34, 21, 62, 47, 63, 38, 34, 69, rng.uniform(31, 35))
    pen.line(paint, 2.8, 47, 63, 71, 38)
    pen.line(paint, 2.8, 79, 62, 67, 27)
    pen.line(INK, 2, 67, 28, 65, bar + 1, 73, bar, 76, bar + 4)
    pen.oval(INK, 35, seat, 7, 2.2)
    pen.oval(INK, 47, 63, 4)
    pen.line(INK, 1.6, 47, 63, 51, 72, 57, 72)


def _house(pen: Pen, rng: Random) -> None:
    paint, wall = _paints(rng)
    eaves, ridge, chimney = rng.uniform(40, 46), rng.uniform(8, 15), rng.choice((24, 67))
    pen.block(WOOD, chimney, 14, chimney + 9, 38)
    pen.block(wall, 14, eaves, 86, 90)
    pen.shape(paint, 4, eaves, 50, ridge, 96, eaves)
    pen.line(INK, 2, 4, eaves, 50, ridge, 96, eaves, 4, eaves)
    pen.oval(WHITE, 50, eaves - 13, 5)
    pen.block(paint, 43, 60, 57, 90)
    for x in (28, 72):
        pen.block(WHITE, x - 9, 54, x + 9, 74)
        pen.block(INK, x - 7, 56, x + 7, 72)
        pen.line(WHITE, 1.2, x, 56, x, 72)
        pen.line(WHITE, 1.2, x - 7, 64, x + 7, 64)
    pen.block(INK, 11, 89, 89, 92)


def _sailboat(pen: Pen, rng: Random) -> None:
    paint, sail = _paints(rng)
    mast, top = rng.uniform(49, 55), rng.uniform(7, 13)
    pen.oval((84, 158, 204), 50, 91, 49, 6)
    pen.shape(WHITE, mast - 2, top + 3, mast - 2, 69, 12, 69)
    pen.shape(sail, mast + 2, top + 9, mast + 2, 69, 88, 69)
    pen.line(INK, 1, mast, top + 1, 12, 69, 88, 69, mast, top + 7)
    pen.line(INK, 2, mast, top - 5, mast, 76)
    pen.shape(paint, mast, top - 6, mast + 13, top - 2, mast, top + 2)
    pen.shape(paint, 6, 75, 95, 74, 80, 92, 18, 92)
    for x in (34, 49, 64):
        pen.oval(WHITE, x, 82, 2.4)


def _car(pen: Pen, rng: Random) -> None:
    paint, _ = _paints(rng)
    roof, back = rng.uniform(24, 30), rng.uniform(22, 31)
    pen.shape(paint, back - 13, 48, back, roof, 63, roof, 78, 48)
    pen.block(paint, 2, 46, 98, 68, radius=7)
    pen.shape(GLASS, back - 6, 46, back + 2, roof + 3, 44, roof + 3, 44, 46)
    pen.shape(GLASS, 47, 46, 47, roof + 3, 61, roof + 3, 72, 46)
    pen.line(INK, 1.2, 48, 52, 54, 52)
    pen.oval((255, 226, 130), 94, 53, 3)
    for hub in (24, 76):
        pen.oval(INK, hub, 67, 11)
        pen.oval(WHITE, hub, 67, 5)


def _balloon(pen: Pen, rng: Random) -> None:
    paint, stripe = _paints(rng)
    radius = rng.uniform(31, 35)
    pen.shape(paint, 50 - radius * 0.8, 55, 50 + radius * 0.8, 55, 58, 76, 42, 76)
    pen.oval(paint, 50, 36, radius, 33)
    pen.oval(stripe, 50, 38, radius * 0.64, 35)
    pen.oval(paint, 50, 38, radius * 0.24, 35)
    pen.line(INK, 1, 42, 76, 44, 87, 56, 87, 58, 76)
    pen.block(WOOD, 42, 86, 58, 98, radius=2)


def _tractor(pen: Pen, rng: Random) -> None:
    paint, hub = _paints(rng)
    roof, pipe = rng.uniform(10, 16), rng.uniform(70, 80)
    pen.line(INK, 3, pipe, 46, pipe, 24, pipe - 4, 20)
    pen.block(paint, 16, roof, 52, 60)
    pen.block(GLASS, 20, roof + 4, 48, 42)
    pen.block(INK, 12, roof - 3, 56, roof + 1, radius=1)
    pen.block(paint, 40, 44, 93, 70, radius=4)
    for x in (64, 70, 76):
        pen.line(INK, 1.4, x, 49, x, 58)
    for x, radius in ((27, 24), (82, 14)):
        pen.oval(INK, x, 90 - radius, radius)
        pen.oval(hub, x, 90 - radius, radius * 0.55)
        pen.oval(INK, x, 90 - radius, radius * 0.15)


def _tree(pen: Pen, rng: Random) -> None:
    pen.line(WOOD, 7, 50, 50, 50, 100)
    for x, y in ((34, 50), (66, 48), (50, 28)):
        pen.oval(_leaves(rng), x, y, rng.uniform(19, 27))


def _fir(pen: Pen, rng: Random) -> None:
    pen.line(WOOD, 7, 50, 70, 50, 100)
    for top, reach in ((40, 30), (20, 24), (0, 17)):
        pen.shape(_leaves(rng), 50, top, 50 + reach, top + 44, 50 - reach, top + 44)


def _bush(pen: Pen, rng: Random) -> None:
    for x in (28, 72, 50):
        pen.oval(_leaves(rng), x, 86, rng.uniform(15, 22), 15)
    _, blossom = _paints(rng)
    for _ in range(6):
        pen.oval(blossom, rng.uniform(20, 80), rng.uniform(77, 95), 2.5)


def _fence(pen: Pen, rng: Random) -> None:
    colour = rng.choice((WHITE, WOOD))
    for y in (76, 89):
        pen.line(colour, 3, 0, y, 100, y)
    for x in range(5, 100, rng.choice((15, 18, 22))):
        pen.line(colour, 4, x, 67, x, 100)


def _signpost(pen: Pen, rng: Random) -> None:
    _, paint = _paints(rng)
    pen.line(INK, 3, 50, 25, 50, 100)
    pen.oval(paint, 50, 28, 15)
    pen.ring(WHITE, 3, 50, 28, 15)


def _leaves(rng: Random) -> Colour:
    return _colour(rng.uniform(0.25, 0.43), rng.uniform(0.32, 0.46), 0.36)


Drawing = Callable[[Pen, Random], None]
_OBJECTS: dict[str, Drawing] = {
    "bicycle": _bicycle,
    "house": _house,
    "sailboat": _sailboat,
    "car": _car,
    "balloon": _balloon,
    "tractor": _tractor,
}
_CLUTTER: tuple[Drawing, ...] = (_tree, _tree, _fir, _fir, _bush, _fence, _signpost)
OBJECTS = tuple(_OBJECTS)


def draw_scene(name: str | None, seed: int) -> tuple[Pixels, Box | None]:
    """A 400 x 300 landscape with one of ``OBJECTS`` in it, or none, and that object's box.

    Landscapes are drawn alike for all objects, and differ for every name and seed.
    """
    if name is not None and name not in _OBJECTS:
        raise InputError(f"There is no drawing of {name!r}. Choose from {', '.join(OBJECTS)}.")
    rng = Random(f"{name} {seed}")
    scene = Image.new("RGB", (WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING))
    cutout, box = (None, None) if name is None else _cut_out(_OBJECTS[name], rng)
    _landscape(ImageDraw.Draw(scene), rng, box)
    if cutout and box:
        scene.paste(cutout, (int(box.x) * OVERSAMPLING, int(box.y) * OVERSAMPLING), cutout)
    return np.array(scene.reduce(OVERSAMPLING)), box


def _landscape(canvas: ImageDraw.ImageDraw, rng: Random, subject: Box | None) -> None:
    pen = Pen(canvas)
    horizon, sky = rng.uniform(110, 170), rng.choice((0.55, 0.58, 0.52, 0.07, 0.11, 0.68))
    for row in range(0, 200, 4):
        pen.block(_colour(sky, 0.8 + row / 1400, 0.68), 0, row, WIDTH, row + 4)
    pen.oval((255, 240, 186), rng.uniform(0, WIDTH), rng.uniform(20, 70), rng.uniform(14, 26))
    for _ in range(rng.randint(2, 4)):
        x, y, puff = rng.uniform(0, WIDTH), rng.uniform(20, 85), rng.uniform(9, 16)
        pen.oval(WHITE, x, y, puff * 2.4, puff * 0.7)
        pen.oval(WHITE, x - puff * 0.3, y - puff * 0.5, puff)
    for _ in range(rng.randint(3, 6)):
        x, reach, peak = rng.uniform(0, WIDTH), rng.uniform(14, 26), horizon - rng.uniform(25, 80)
        haze = _colour(0.62, rng.uniform(0.68, 0.8), 0.25)
        if rng.random() < 0.5:
            pen.shape(haze, x - reach * 5, horizon + 30, x, peak, x + reach * 5, horizon + 30)
            continue
        pen.block(haze, x - reach, peak, x + reach, horizon + 30)
        for y in np.arange(peak + 8, horizon, 12):
            pen.line(WHITE, 3, x - reach + 6, y, x + reach - 6, y)
    grass = rng.uniform(0.14, 0.36)
    across = np.linspace(0, WIDTH, 41)
    for hill in range(3):
        swell = 12 * np.sin(across / rng.uniform(45, 110) + rng.uniform(0, 7))
        crest = np.column_stack([across, horizon + 42 * hill + swell]).ravel()
        pen.shape(_colour(grass, 0.74 - 0.06 * hill, 0.4), *crest, WIDTH, HEIGHT, 0, HEIGHT)
    for foot in sorted(rng.uniform(horizon + 14, HEIGHT) for _ in range(rng.randint(9, 13))):
        size = rng.uniform(36, 60) + 0.3 * (foot - horizon)
        left = rng.uniform(0, WIDTH) - size / 2
        if not (subject and _seems_to_carry(left, foot, size, subject)):
            rng.choice(_CLUTTER)(Pen(canvas, left, foot - size, size), rng)


def _seems_to_carry(left: float, foot: float, size: float, subject: Box) -> bool:
    """Whether the subject, which is drawn last, would look perched on this piece of clutter."""
    ground = subject.y + subject.height
    overlaps = subject.x - size * 0.8 < left < subject.x + subject.width - size * 0.2
    return overlaps and foot - size < ground < foot + 10


def _cut_out(drawing: Drawing, rng: Random) -> tuple[Image.Image, Box]:
    """The object on a clear ground, and its place in the scene."""
    size = rng.randint(160, 245)
    layer = Image.new("RGBA", (size * OVERSAMPLING, size * OVERSAMPLING))
    drawing(Pen(ImageDraw.Draw(layer), size=size), rng)
    cutout = layer.crop(layer.getbbox())
    width, height = cutout.width / OVERSAMPLING, cutout.height / OVERSAMPLING
    x = round(rng.uniform(4, WIDTH - width - 4))
    y = round(rng.uniform(max(4, 215 - height), HEIGHT - height - 4))
    return cutout, Box(x, y, width, height)

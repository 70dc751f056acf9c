"""Pictures of the simulated world. Each figure fills exactly the box that the graph has for it."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from crosslens.construction.encoder import write_video
from crosslens.construction.graph import Camera
from crosslens.construction.sources.simulated import (
    COLOURS,
    FPS,
    HEIGHT,
    TILE_METRES,
    WIDTH,
    Figure,
    project,
)

Colour = tuple[int, int, int]

_UNIT = 200
"""Sprites are drawn this large and shrunk, which smooths their edges."""
_INK = (30, 32, 40)
_ARROW = (0, 0.16), (1.3, 0.16), (1.3, 0.45), (2, 0), (1.3, -0.45), (1.3, -0.16), (0, -0.16)


def film(folder: Path, job: tuple[Camera, Sequence[Sequence[Figure]]]) -> None:
    camera, frames = job
    assert camera.projection is not None
    backdrop = _backdrop(tuple(map(tuple, camera.projection)))
    pictures = (_picture(backdrop, camera, figures) for figures in frames)
    write_video(folder / camera.video, pictures, FPS)


def _picture(backdrop: Image.Image, camera: Camera, figures: Sequence[Figure]) -> Image.Image:
    picture = backdrop.copy()
    pen = ImageDraw.Draw(picture)
    for figure in figures:
        state = figure.state
        cos, sin = math.cos(state.heading), math.sin(state.heading)
        ground = ((state.x + a * cos - b * sin, state.y + a * sin + b * cos) for a, b in _ARROW)
        points = (project(camera, x, y, 0) for x, y in ground)
        pen.polygon([(x * WIDTH, y * HEIGHT) for x, y, depth in points if depth], (96, 104, 116))
    for figure in figures:
        left, top, right, bottom = figure.box
        width, height = round((right - left) * WIDTH), round((bottom - top) * HEIGHT)
        sprite = _scaled(figure.colour, figure.shape, figure.state.action, width, height)
        corner = round(left * WIDTH) - width // 2, round(top * HEIGHT) - height
        picture.paste(sprite, corner, sprite)
    return picture


@cache
def _backdrop(projection: tuple[tuple[float, ...], ...]) -> Image.Image:
    """The tiled floor, fading into the sky, from where each pixel's ray meets the ground."""
    across, down = np.meshgrid(np.linspace(0, 1, 2 * WIDTH), np.linspace(0, 1, 2 * HEIGHT))
    to_floor = np.linalg.inv(np.array(projection)[:, [0, 1, 3]])
    x, y, nearness = (a * across + b * down + c for a, b, c in to_floor)
    nearness = np.maximum(nearness, 1e-6)
    dark = (np.floor(x / nearness / TILE_METRES) + np.floor(y / nearness / TILE_METRES)) % 2
    floor = np.where(dark[..., None], (182, 188, 196), (208, 212, 217))
    haze = np.clip(1.35 - 16 * nearness, 0, 1)[..., None]
    pixels = floor * (1 - haze) + haze * np.array((206, 224, 242))
    return Image.fromarray(pixels.astype(np.uint8)).reduce(2).convert("RGBA")


@lru_cache(maxsize=2048)
def _scaled(colour: str, shape: str, action: str, width: int, height: int) -> Image.Image:
    return _sprite(colour, shape, action).resize((2 * width, 2 * height), Image.Resampling.BILINEAR)


@cache
def _sprite(colour: str, shape: str, action: str) -> Image.Image:
    """The body fills the middle of the lower half. The rest is room for what it holds up."""
    sprite = Image.new("RGBA", (2 * _UNIT, 2 * _UNIT))
    pen, paint = ImageDraw.Draw(sprite), COLOURS[colour]

    def at(*shares: float) -> list[float]:
        """From pairs of x and y, where the body runs from 0 to 1 both ways."""
        return [_UNIT * (share + (1 if n % 2 else 0.5)) for n, share in enumerate(shares)]

    if action == "lights up":
        for ray in range(-1, 8):
            cos, sin = math.cos(ray * math.pi / 6), -math.sin(ray * math.pi / 6)
            ends = (0.5 + reach * along for reach in (0.62, 0.95) for along in (cos, sin))
            pen.line(at(*ends), (255, 196, 0), 16)
    if action in ("raises a flag", "opens an umbrella"):
        pen.line(at(0.5, 0.2, 0.5, -0.7), _INK, 9)
    if action == "raises a flag":
        pen.polygon(at(0.5, -0.75, 1.15, -0.52, 0.5, -0.28), paint, _INK, 4)
    if action == "opens an umbrella":
        pen.pieslice(at(-0.15, -0.75, 1.15, 0.2), 180, 360, paint, _INK, 4)

    light, dark = _mixed(paint, 255, 0.35), _mixed(paint, 0, 0.25)
    if shape == "cube":
        pen.polygon(at(0, 0.2, 0.8, 0.2, 0.8, 1, 0, 1), paint, _INK, 3)
        pen.polygon(at(0, 0.2, 0.2, 0, 1, 0, 0.8, 0.2), light, _INK, 3)
        pen.polygon(at(0.8, 0.2, 1, 0, 1, 0.8, 0.8, 1), dark, _INK, 3)
    elif shape == "ball":
        pen.ellipse(at(0, 0, 1, 1), dark, _INK, 4)
        pen.ellipse(at(0.04, 0.03, 0.9, 0.88), paint)
        pen.ellipse(at(0.2, 0.16, 0.44, 0.36), light)
    else:
        pen.ellipse(at(0, 0.72, 1, 1), paint, _INK, 4)
        pen.polygon(at(0.5, 0, 0.98, 0.85, 0.02, 0.85), paint)
        pen.polygon(at(0.5, 0, 0.4, 0.94, 0.22, 0.91), light)
        pen.line(at(0.01, 0.84, 0.5, 0, 0.99, 0.84), _INK, 4)
    return sprite.reduce(2)


def _mixed(colour: Colour, toward: int, share: float) -> Colour:
    red, green, blue = (round(value + share * (toward - value)) for value in colour)
    return red, green, blue

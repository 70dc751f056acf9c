"""A small world with exact ground truth: coloured shapes walk around a mast of cameras."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from random import Random

from crosslens.construction.claims import indefinite
from crosslens.construction.graph import Box, Camera, Entity, Event, Scene
from crosslens.construction.sources import Order
from crosslens.construction.sources.boxes import Sample, covered, seen_by, sightings
from crosslens.core import InputError
from crosslens.core.threads import concurrently

FPS = 4
SECONDS = 36
WIDTH, HEIGHT = 448, 288
COLOURS = {
    "red": (226, 44, 44),
    "blue": (40, 92, 232),
    "green": (32, 164, 72),
    "yellow": (250, 214, 32),
    "purple": (146, 62, 204),
    "orange": (250, 134, 24),
    "black": (44, 44, 52),
    "white": (250, 250, 250),
}
SHAPES = ("cube", "ball", "cone")
ACTIONS = ("jumps", "flattens itself", "raises a flag", "opens an umbrella", "lights up")
SIZE_METRES = 1.5
TILE_METRES = 2

_SCENES = 4
_MOST_CAMERAS = 8
_MAST_METRES = 3.2
_RADII = 3.2, 7.5
_ACTION_SECONDS = 2


@dataclass(frozen=True, slots=True)
class State:
    x: float
    y: float
    heading: float
    action: str


@dataclass(frozen=True, slots=True)
class Figure:
    """An actor as one camera sees it in one frame."""

    colour: str
    shape: str
    state: State
    box: Box
    depth: float


def scenes(order: Order) -> Iterator[Scene]:
    if not 1 <= order.cameras <= _MOST_CAMERAS:
        raise InputError(f"A simulated scene has 1 to {_MOST_CAMERAS} cameras.")
    for number in range(1, (order.scenes or _SCENES) + 1):
        # The seed is in the name, so that two benchmarks never pass for the same footage.
        name = f"simulated-{order.seed}-{number:03}"
        scene, films = _scene(name, order.cameras)
        if order.render:
            from crosslens.construction.sources.pictures import film

            jobs = zip(scene.cameras, films, strict=True)
            list(concurrently(partial(film, order.out), jobs, min(os.cpu_count() or 1, 4)))
        yield scene


def project(camera: Camera, x: float, y: float, z: float) -> tuple[float, float, float]:
    """A point's place in the picture, and its depth."""
    assert camera.projection is not None
    across, down, depth = (a * x + b * y + c * z + d for a, b, c, d in camera.projection)
    return (across / depth, down / depth, depth) if depth > 0.1 else (0, 0, 0)


def _scene(name: str, cameras: int) -> tuple[Scene, list[list[list[Figure]]]]:
    """The graph, and each camera's figures frame by frame, the furthest first."""
    rng = Random(name)
    rig = [_camera(name, number, cameras) for number in range(cameras)]
    colours = rng.sample(list(COLOURS), len(COLOURS))
    weights = [rng.random() + 0.2 for _ in SHAPES]
    shapes = dict(zip(colours, rng.choices(SHAPES, weights, k=len(colours)), strict=True))
    turn = 2 * math.pi / len(colours)
    walks = {colour: _walk(rng, number * turn) for number, colour in enumerate(colours)}
    # Some come late and some leave early, so that counts differ from one excerpt to the next.
    for number, colour in enumerate(colours[::2]):
        cut, walk = rng.randint(12 * FPS, (SECONDS - 12) * FPS), walks[colour]
        while walk[cut].action:
            cut += 1
        walks[colour] = {f: state for f, state in walk.items() if (f < cut) == (number % 2 == 0)}

    samples: dict[tuple[str, str], list[Sample]] = {(c, k.name): [] for c in colours for k in rig}
    films: list[list[list[Figure]]] = [[] for _ in rig]
    for camera, frames in zip(rig, films, strict=True):
        for frame in range(SECONDS * FPS):
            present = (colour for colour in colours if frame in walks[colour])
            figures = (_figure(camera, c, shapes[c], walks[c][frame]) for c in present)
            shown = sorted(filter(None, figures), key=lambda figure: -figure.depth)
            frames.append(shown)
            for at, figure in enumerate(shown, 1):
                uncovered = covered(figure.box, (other.box for other in shown[at:])) < 0.3
                samples[figure.colour, camera.name].append((frame / FPS, figure.box, uncovered))

    entities = [
        Entity(
            id=colour,
            category=shapes[colour],
            label=f"the {colour} {shapes[colour]}",
            sightings=[
                stay for c in rig for stay in sightings(c.name, samples[colour, c.name], 1.5 / FPS)
            ],
            pose_times=[frame / FPS for frame in walks[colour]],
            poses=[
                (round(s.x, 3), round(s.y, 3), 0.0, round(s.heading, 3))
                for s in walks[colour].values()
            ],
        )
        for colour in colours
    ]
    scene = Scene(
        id=name,
        cameras=rig,
        entities=entities,
        events=[event for entity in entities for event in _events(entity, walks[entity.id])],
        global_ids=True,
        all_entities=True,
        margin_seconds=0.25,
        layout=(
            f"The {cameras} cameras face outwards from one mast, evenly spaced and numbered "
            f"clockwise. Floor tiles are {TILE_METRES} m wide, and each object faces the way of "
            "the arrow under it."
        ),
    )
    return scene, films


def _camera(scene: str, number: int, cameras: int) -> Camera:
    yaw, pitch = -2 * math.pi * number / cameras, math.radians(29)
    # Wide enough that neighbours overlap a little, but never so wide that shapes stretch.
    focal = 0.5 / math.tan(math.radians(min(360 / cameras + 2, 92)) / 2)
    level, dip = math.cos(pitch), math.sin(pitch)
    forward = math.cos(yaw) * level, math.sin(yaw) * level, -dip
    right = math.sin(yaw), -math.cos(yaw), 0.0
    down = -math.cos(yaw) * dip, -math.sin(yaw) * dip, -level
    rows = [
        [focal * r + f / 2 for r, f in zip(right, forward, strict=True)],
        [focal * WIDTH / HEIGHT * d + f / 2 for d, f in zip(down, forward, strict=True)],
        list(forward),
    ]
    return Camera(
        name=f"Camera {number + 1}",
        video=f"videos/{scene}/camera-{number + 1}-of-{cameras}.mp4",
        fps=FPS,
        size=(WIDTH, HEIGHT),
        start=0.0,
        end=SECONDS,
        projection=[[round(v, 6) for v in (*row, -row[2] * _MAST_METRES)] for row in rows],
    )


def _walk(rng: Random, angle: float) -> dict[int, State]:
    """An actor takes turns at walking and acting. It keeps to one way round the mast and to one
    round of actions, so that what it does next can be foreseen."""
    radius, way = rng.uniform(*_RADII), rng.choice((-1, 1))
    routine = rng.sample(ACTIONS, rng.randint(3, 4))
    states: list[State] = []
    while len(states) < SECONDS * FPS:
        frames = rng.randint(2 * FPS, 6 * FPS)
        to_radius, sweep = rng.uniform(*_RADII), way * rng.uniform(0.05, 0.3) * frames / FPS
        path = [
            (radius + (to_radius - radius) * step / frames, angle + sweep * step / frames)
            for step in range(frames + 1)
        ]
        points = [(r * math.cos(a), r * math.sin(a)) for r, a in path]
        for (x, y), (to_x, to_y) in pairwise(points):
            states.append(State(to_x, to_y, math.atan2(to_y - y, to_x - x), ""))
        radius, angle = path[-1]
        routine.append(routine.pop(0))
        states += [State(*points[-1], states[-1].heading, routine[0])] * (_ACTION_SECONDS * FPS + 1)
    return dict(enumerate(states[: SECONDS * FPS]))


def _figure(camera: Camera, colour: str, shape: str, state: State) -> Figure | None:
    across, foot, depth = project(camera, state.x, state.y, 0)
    if depth < 1:
        return None
    height = (foot - project(camera, state.x, state.y, SIZE_METRES)[1]) * 1.15
    half = height * HEIGHT / WIDTH / 2
    foot += height * (-0.55 if state.action == "jumps" else 0.1)
    top = foot - height * (0.4 if state.action == "flattens itself" else 1)
    if across + half < 0 or across - half > 1 or top > 1 or foot < 0:
        return None
    return Figure(colour, shape, state, (across - half, top, across + half, foot), depth)


def _events(entity: Entity, walk: dict[int, State]) -> Iterator[Event]:
    for (_, before), (frame, state) in pairwise(walk.items()):
        if state.action and not before.action:
            start = frame / FPS
            cameras, clear = seen_by(entity, start, start + _ACTION_SECONDS)
            if cameras:
                yield Event(
                    id=f"{entity.id}/{frame}",
                    subject=indefinite(entity.category),
                    action=state.action,
                    start=start,
                    end=min(start + _ACTION_SECONDS, SECONDS),
                    actor=entity.id,
                    cameras=cameras,
                    clear=clear,
                )

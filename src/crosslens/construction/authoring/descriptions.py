"""A vision model's words for tracked things: how they look, and what they do.

Free captions would break the generators, which take different words for different things. So
looks rest on a fixed list of colours, and each action is asked about for every track at every time.
"""

import io
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

import PIL.Image

from crosslens.construction.authoring.authors import PROMPTS, Authors, Value, field_in
from crosslens.construction.claims import indefinite
from crosslens.construction.graph import Box, Entity, Event, Scene, Sighting
from crosslens.construction.sources.boxes import seen_by
from crosslens.core import Frame, Image, InputError, MediaError, Render, Video
from crosslens.core.errors import join_names
from crosslens.media.files import missing_files
from crosslens.media.samplers import evenly, frame_at

_MISTAKEN = (
    ("black", "grey"), ("grey", "white"), ("white", "beige"), ("beige", "brown"),
    ("beige", "yellow"), ("yellow", "orange"), ("orange", "red"), ("orange", "brown"),
    ("red", "pink"), ("pink", "purple"), ("purple", "blue"), ("green",),
)  # fmt: skip
"""Colours that two viewers may well give to the same thing."""
_COLOURS = {
    colour: {c for pair in _MISTAKEN if colour in pair for c in pair}
    for own in _MISTAKEN
    for colour in own
}
_SPELLINGS = {"gray": "grey", "silver": "grey"}
_TELLING = re.compile(r"\b(left|right|middle|cent|front|behind|near|next|camera|view|background)")
"""Words about place, which could give a question's answer away."""

_CROPS = 4
_CROP_SIDE = 448
_RENDER = Render(max_side=1920)
_MOMENT_SECONDS = 2.0
_MOST_ACTIONS = 8


@dataclass(frozen=True, slots=True)
class _Tube:
    """A few boxes of one entity in one camera, each with its time in the video."""

    entity: Entity
    video: Video
    boxes: tuple[tuple[float, Box], ...]


def describe(authors: Authors, folder: Path, graph: Sequence[Scene]) -> None:
    """Add model-labelled text to the scenes. What the annotations say is never replaced."""
    for describer in (_Describer(authors, folder, scene) for scene in graph):
        if "objects" in authors.describes:
            describer.objects()
        if "moments" in authors.describes:
            describer.moments()


class _Describer:
    def __init__(self, authors: Authors, folder: Path, scene: Scene) -> None:
        self._authors, self._scene = authors, scene
        self._cameras = {camera.name: camera for camera in scene.cameras}
        self._videos = {}
        for camera in scene.cameras:
            images = tuple(str(folder / image) for image in camera.images)
            files = tuple(str((folder / file).resolve()) for file in camera.files)
            path = images[0] if images else str((folder / camera.video).resolve())
            self._videos[camera.name] = Video(path, images, camera.fps or 1.0, files=files)
        self._tracked = [entity for entity in scene.entities if entity.sightings]

    def objects(self) -> None:
        """Label each entity whose colours tell it from every other of its category."""
        tally, wanting = self._authors.tally, {e.category for e in self._tracked if not e.label}
        entities = [entity for entity in self._tracked if entity.category in wanting]
        if not self._scene.all_entities:
            tally["objects: skipped, as look-alikes may have no boxes"] += len(entities)
            return

        def look(tube: _Tube) -> tuple[list[str], str]:
            return self._ask("object", tube, 0.1, _read_look, colours=", ".join(_COLOURS))

        tubes = self._decoded([self._clearest(entity) for entity in entities])
        looks = [found or ([], "") for found in self._authors.each("objects", look, tubes)]
        # One that is plain to see but has no description may be of any colour.
        could_be = [
            {near for colour in colours or _COLOURS for near in _COLOURS[colour]}
            if colours or _is_ever_clear(entity)
            else set()
            for entity, (colours, _) in zip(entities, looks, strict=True)
        ]
        for entity, (colours, mark) in zip(entities, looks, strict=True):
            if entity.label or not colours or not _is_ever_clear(entity):
                continue
            if any(
                other is not entity and other.category == entity.category and fits >= {*colours[:2]}
                for other, fits in zip(entities, could_be, strict=True)
            ):
                tally["objects: not named, as another may look alike"] += 1
                continue
            shade, noun = " and ".join(colours[:2]), entity.category
            look_words = (
                f"{noun} in {shade}" if noun in ("person", "pedestrian") else f"{shade} {noun}"
            )
            entity.label, entity.model_labelled = f"the {look_words} {mark}".strip(), True

    def moments(self) -> None:
        """Add events for the commonest things that tracks do and the annotations do not name."""
        scene, authors = self._scene, self._authors
        if scene.all_events and not scene.all_entities:
            authors.tally["moments: scenes skipped, as other actors may have no boxes"] += 1
            return
        annotated = {"", *(event.action for event in scene.events)}
        moments = [(e, *moment) for e in self._tracked for moment in self._moments_of(e)]
        tubes = self._decoded([tube for *_, tube in moments if tube])

        by_entity = [list(own) for _, own in groupby(tubes, key=lambda tube: tube.entity.id)]
        some = [own[at] for own in by_entity for at in evenly(len(own), min(len(own), _CROPS))]
        told = authors.each(
            "activities", lambda t: self._ask("activity", t, 0.6, _read_action), some
        )
        common: dict[str, Counter[str]] = defaultdict(Counter)
        for tube, action in zip(some, told, strict=True):
            common[tube.entity.category].update({action or ""} - annotated)
        actions = {
            noun: [a for a, _ in own.most_common(_MOST_ACTIONS)] for noun, own in common.items()
        }

        def judge(tube: _Tube) -> dict[str, bool]:
            offered = actions[tube.entity.category]
            lines = "\n".join(f"- {action}" for action in offered)
            return self._ask("moment", tube, 0.6, partial(_read_moment, offered), actions=lines)

        tubes = [tube for tube in tubes if actions[tube.entity.category]]
        found = dict(zip(map(id, tubes), authors.each("moments", judge, tubes), strict=True))
        for noun, offered in actions.items():
            actions[noun] = _distinct(
                offered, [found[id(t)] for t in tubes if t.entity.category == noun]
            )
        for _, own in groupby(moments, key=lambda moment: moment[0].id):
            entities, starts, ends, own_tubes = zip(*own, strict=True)
            seen = [found.get(id(tube)) for tube in own_tubes]
            for action in actions.get(entities[0].category, ()):
                # None: it does not. False: it may, which is all that is known of an unseen moment.
                states = [False if does is None else does.get(action) for does in seen]
                scene.events += _events(
                    entities[0], action, list(zip(starts, ends, states, strict=True))
                )
        if any(event.model_labelled for event in scene.events):
            scene.margin_seconds = max(scene.margin_seconds, _MOMENT_SECONDS)

    def _clearest(self, entity: Entity) -> _Tube:
        stay = max(entity.sightings, key=lambda stay: (sum(stay.clear), len(stay.times)))
        times = [time for time, clear in zip(stay.times, stay.clear, strict=True) if clear]
        return self._tube(entity, stay, times or stay.times)

    def _moments_of(self, entity: Entity) -> Iterator[tuple[float, float, _Tube | None]]:
        """Each stretch of the clock in which it is in view, with a tube if it is clear in one."""
        stays: dict[int, dict[int, list[tuple[float, bool]]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for at, stay in enumerate(entity.sightings):
            for time, clear in zip(stay.times, stay.clear, strict=True):
                stays[math.floor(time / _MOMENT_SECONDS)][at].append((time, clear))
        for _, own in sorted(stays.items()):
            times = [time for samples in own.values() for time, _ in samples]
            plain = {at: [time for time, clear in samples if clear] for at, samples in own.items()}
            best = max(plain, key=lambda at: len(plain[at]))
            tube = (
                self._tube(entity, entity.sightings[best], plain[best]) if plain[best][1:] else None
            )
            yield min(times), max(times), tube

    def _tube(self, entity: Entity, stay: Sighting, times: Sequence[float]) -> _Tube:
        start, boxes = (
            self._cameras[stay.camera].start,
            dict(zip(stay.times, stay.boxes, strict=True)),
        )
        chosen = [times[at] for at in evenly(len(times), min(len(times), _CROPS))]
        return _Tube(
            entity, self._videos[stay.camera], tuple((t - start, boxes[t]) for t in chosen)
        )

    def _decoded(self, tubes: list[_Tube]) -> list[_Tube]:
        """Each video is read in one pass, rather than once for each tube."""
        if missing := missing_files(dict.fromkeys(tube.video for tube in tubes)):
            raise InputError(f"--describe needs the footage, but lacks {join_names(missing, 3)}.")
        for video in self._videos.values():
            with suppress(MediaError):  # it is raised again for each of its tubes
                own = (tube for tube in tubes if tube.video is video)
                if indices := [frame.index for tube in own for frame in self._frames(tube)]:
                    self._authors.store.prepare(video, indices, _RENDER)
        return tubes

    def _frames(self, tube: _Tube) -> list[Frame]:
        timeline = self._authors.store.timeline(tube.video)
        if tube.boxes[-1][0] > timeline.duration_seconds + 1:
            raise MediaError(f"{tube.video.path} ends before its tracks do. Check their fps.")
        return [Frame(tube.video, frame_at(timeline, t), t, _RENDER) for t, _ in tube.boxes]

    def _ask(
        self, prompt: str, tube: _Tube, margin: float, read: Callable[[str], Value], **values: str
    ) -> Value:
        images = self._authors.store.images(self._frames(tube))
        crops = [
            _crop(image, box, margin) for image, (_, box) in zip(images, tube.boxes, strict=True)
        ]
        text = PROMPTS.text(prompt, category=tube.entity.category, **values)
        return self._authors.ask(self._authors.looker, [*crops, text], read)


def _is_ever_clear(entity: Entity) -> bool:
    return any(any(stay.clear) for stay in entity.sightings)


def _crop(image: Image, box: Box, margin: float) -> Image:
    """Beyond the picture's edge it is black, so that the box stays in the middle."""
    with PIL.Image.open(io.BytesIO(image.data)) as whole:
        left, top, right, bottom = (
            edge * size for edge, size in zip(box, whole.size * 2, strict=True)
        )
        pad = max(margin * max(right - left, bottom - top), 8)
        crop = whole.crop((left - pad, top - pad, right + pad, bottom + pad))
    crop.thumbnail((_CROP_SIDE, _CROP_SIDE))
    crop.save(saved := io.BytesIO(), "JPEG", quality=95)
    return Image(saved.getvalue())


def _read_look(reply: str) -> tuple[list[str], str]:
    named = (colour.strip().lower() for colour in field_in(reply, "colours", list))
    colours = list(dict.fromkeys(_SPELLINGS.get(colour, colour) for colour in named))
    if strange := [colour for colour in colours if colour not in _COLOURS]:
        raise ValueError(f"{join_names(strange)} is not among the colours")
    mark = " ".join(field_in(reply, "mark", str).lower().split())
    is_fit = re.fullmatch(r"with(?: [a-z-]+){1,5}", mark) and not _TELLING.search(mark)
    return colours, mark if is_fit else ""


def _read_action(reply: str) -> str:
    action = " ".join(field_in(reply, "action", str).lower().rstrip(". ").split())
    if not re.fullmatch(r"[a-z]+s(?: [a-z-]+){0,4}", action) or _TELLING.search(action):
        raise ValueError("it needs a verb that ends in s, up to four more words, and no place")
    return action


def _read_moment(offered: Sequence[str], reply: str) -> dict[str, bool]:
    """The actions that are not ruled out, each with whether it is sure."""
    states = {
        action.strip().lower(): name == "true"
        for name in ("true", "unsure")
        for action in field_in(reply, name, list)
    }
    if strange := [action for action in states if action not in offered]:
        raise ValueError(f"{join_names(strange)} is not among the actions")
    return states


def _distinct(actions: Sequence[str], moments: Sequence[dict[str, bool] | None]) -> list[str]:
    """Without those that mostly go with an earlier one. Two phrases for one action would make
    "what happens while it walks? It strolls" a question."""
    kept: dict[str, set[int]] = {}
    for action in actions:
        own = {at for at, does in enumerate(moments) if does and action in does}
        if own and all(2 * len(own & other) < len(own | other) for other in kept.values()):
            kept[action] = own
    return list(kept)


def _events(
    entity: Entity, action: str, moments: Sequence[tuple[float, float, bool | None]]
) -> Iterator[Event]:
    """Neighbouring moments as one event, which is doubtful if any of them is."""
    runs: list[list[tuple[float, float, bool]]] = []
    for start, end, sure in moments:
        if sure is not None:
            if not runs or start - runs[-1][-1][1] >= _MOMENT_SECONDS:
                runs.append([])
            runs[-1].append((start, end, sure))
    for number, run in enumerate(runs):
        start, end = run[0][0], run[-1][1]
        cameras, is_plain = seen_by(entity, start, end)
        yield Event(
            id=f"{entity.id}/{action} {number}",
            subject=indefinite(entity.category),
            action=action,
            start=start,
            end=end,
            actor=entity.id,
            cameras=cameras,
            clear=is_plain and all(sure for *_, sure in run),
            model_labelled=True,
        )

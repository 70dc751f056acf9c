"""The question families: the forms that each is asked in, and what a scene needs for them."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from crosslens.construction.families import pictures, predictions, relations, space, time, views
from crosslens.construction.families.draft import Form
from crosslens.construction.graph import Scene


class Need(NamedTuple):
    met: Callable[[Scene], bool]
    lack: str


class Recipe(NamedTuple):
    draw: Form
    needs: tuple[Need, ...]
    cameras: tuple[int, ...] = (4, 4, 5)
    """How many cameras a question may show, where the scene has more."""
    events: int = 0
    """How many kinds of event it needs in one excerpt."""
    options: int = 4
    patience: int = 1
    """A form that needs a rare run of events looks this many times longer before it gives up."""


EVENTS = Need(lambda scene: bool(scene.events), "no events are annotated")
ALL_EVENTS = Need(lambda scene: scene.all_events, "not every event is annotated")
BOXES = Need(lambda scene: any(e.sightings for e in scene.entities), "there are no boxes")
POSES = Need(lambda scene: any(e.poses for e in scene.entities), "there are no 3D positions")
CAMERAS = Need(lambda scene: len(scene.cameras) > 1, "there is only one camera")
IDS = Need(lambda scene: scene.global_ids, "ids are not shared across cameras")
ALL = Need(lambda scene: scene.all_entities, "not every object is annotated")
COUNTABLE = Need(lambda scene: scene.countable, "the tracks are not known to be complete")
PLACES = Need(lambda scene: any(e.place for e in scene.events), "no event has a place")
LAYOUT = Need(lambda scene: bool(scene.layout), "nothing says how the cameras stand")
QUIET = Need(lambda scene: sum(e.clear for e in scene.events) < 2, "there are events to tell of")

_ONE, _FEW, _MANY = (1,), (2, 3), (3, 4, 4, 5)

_CROSSVIEW: Mapping[str, Mapping[str, Recipe]] = {
    "temporal": {
        "before": Recipe(relations.before, (EVENTS,), _MANY, events=4, patience=20),
        "after": Recipe(relations.after, (EVENTS,), _MANY, events=4, patience=20),
        "during": Recipe(relations.during, (EVENTS,), _MANY, events=4, patience=16),
        "between": Recipe(relations.between, (EVENTS,), _MANY, events=4, patience=6),
    },
    "spatio_temporal": {
        "event": Recipe(space.event_at_direction, (POSES, CAMERAS, EVENTS), patience=4),
        "direction": Recipe(space.direction_at_event, (POSES, CAMERAS, EVENTS), patience=4),
    },
    "event_ordering": {
        "events": Recipe(time.order, (EVENTS,), _MANY, events=3, patience=30),
        "route": Recipe(views.route, (BOXES, CAMERAS, IDS)),
    },
    "spatial": {
        "direction": Recipe(space.direction, (POSES, CAMERAS)),
        "distance": Recipe(space.distance, (POSES, CAMERAS)),
        "places": Recipe(space.places, (PLACES,), _FEW, options=3, patience=8),
        "side": Recipe(space.side, (EVENTS, BOXES, CAMERAS), _FEW, patience=16),
    },
    "counting": {
        "instances": Recipe(pictures.instances, (BOXES, CAMERAS, IDS, ALL, COUNTABLE)),
        "occurrences": Recipe(
            time.occurrences, (EVENTS, CAMERAS, ALL_EVENTS, COUNTABLE), (3, 4), patience=12
        ),
    },
    "best_camera": {
        "recorded": Recipe(views.recorded, (CAMERAS, EVENTS), patience=8),
        "preferred": Recipe(views.preferred, (CAMERAS, EVENTS)),
        "longest": Recipe(views.longest, (CAMERAS, BOXES, IDS)),
        "largest": Recipe(views.largest, (CAMERAS, BOXES, IDS)),
    },
    "summarization": {
        "events": Recipe(time.summary, (EVENTS, ALL_EVENTS), _FEW),
        "objects": Recipe(pictures.inventory, (BOXES, ALL, COUNTABLE, QUIET), _ONE + _FEW),
    },
}
_EGOCROSS: Mapping[str, Mapping[str, Recipe]] = {
    "identification": {
        "action": Recipe(time.action, (EVENTS, ALL_EVENTS), _ONE),
        "object": Recipe(pictures.outermost, (BOXES, ALL)),
    },
    "localisation": {
        "camera": Recipe(views.showing, (BOXES, CAMERAS, IDS, ALL)),
        "place": Recipe(pictures.place, (BOXES,)),
        "event_place": Recipe(pictures.event_place, (BOXES, EVENTS), _ONE),
        "time": Recipe(time.quarter, (EVENTS,), _ONE),
    },
    "prediction": {
        "actor": Recipe(predictions.next_by_actor, (EVENTS, IDS)),
        "camera": Recipe(predictions.next_camera, (BOXES, CAMERAS, IDS, LAYOUT)),
    },
    "view_counting": {
        "objects": Recipe(pictures.in_picture, (BOXES, ALL, COUNTABLE)),
        "repeats": Recipe(time.repeats, (EVENTS, ALL_EVENTS, COUNTABLE), _ONE),
    },
}

FAMILIES: Mapping[str, Mapping[str, Recipe]] = {
    **_CROSSVIEW,
    **{name + form: forms for name, forms in _EGOCROSS.items() for form in ("", "_open")},
}
CROSSVIEW_FAMILIES = tuple(_CROSSVIEW)


def has_options(family: str) -> bool:
    return not family.endswith("_open") and family not in ("counting", "summarization")

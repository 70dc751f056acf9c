"""Questions about what the cameras show: where in the picture, and how many."""

from collections import Counter
from collections.abc import Sequence
from random import Random

from crosslens.construction.claims import CELLS, Account, Act, indefinite, plural
from crosslens.construction.excerpts import Excerpt
from crosslens.construction.families.draft import Draft, any_other, part
from crosslens.construction.graph import Box, Entity
from crosslens.core.moments import Moment

_PLACE_MARGIN = 0.04
_SIDE_MARGIN = 0.1
_MOST_COUNTED = 30
_MOST_LISTED = 8


def instances(stretch: Excerpt, rng: Random) -> Draft | None:
    excerpt, entities = stretch.part(rng), stretch.footage.scene.entities
    category = rng.choice(entities).category
    counted: list[Entity] = []
    moments: list[Moment] = []
    per_camera = Counter[str]()
    for entity in entities:
        if entity.category != category:
            continue
        if stays := excerpt.stays(entity, excerpt.start, excerpt.end):
            seen = excerpt.glimpse(entity, excerpt.start, excerpt.end)
            if len(counted) == _MOST_COUNTED or seen is None:
                return None
            counted.append(entity)
            moments.append(seen)
            per_camera.update({stay.camera for stay in stays})
    if not counted or max(per_camera.values()) == len(counted):
        return None
    return Draft(
        excerpt=excerpt,
        slots={"things": plural(category)},
        key=len(counted),
        refute=any_other("count"),
        pool=(category, excerpt.octave // 2),
        entities=counted,
        moments=lambda _: moments,
        several_cameras=True,
    )


def in_picture(stretch: Excerpt, rng: Random) -> Draft | None:
    excerpt = stretch.still(rng).with_cameras([rng.choice(stretch.cameras)])
    picture = [seen for own in excerpt.pictures.values() for seen in own]
    category = rng.choice(stretch.footage.scene.entities).category
    counted = [seen for seen in picture if seen.entity.category == category]
    if not picture or len(counted) > _MOST_COUNTED or not all(seen.clear for seen in counted):
        return None
    return Draft(
        excerpt=excerpt,
        slots={"things": plural(category)},
        key=len(counted),
        refute=any_other("count"),
        pool=(category, () if excerpt.footage.labels else excerpt.cameras),
        entities=[seen.entity for seen in counted],
        moments=lambda _: filter(None, (excerpt.first_sight(seen.entity) for seen in counted)),
    )


def outermost(stretch: Excerpt, rng: Random) -> Draft | None:
    """Every option is in the picture, so that it has to be searched for more than their names."""
    excerpt = stretch.still(rng).with_cameras([rng.choice(stretch.cameras)])
    side, picture = rng.choice(("left", "right")), [s for p in excerpt.pictures.values() for s in p]
    if len(picture) < 2:
        return None
    outer, *rest = sorted(picture, key=lambda seen: _centre(seen.box)[0], reverse=side == "right")
    if not outer.clear or abs(_centre(rest[0].box)[0] - _centre(outer.box)[0]) < _SIDE_MARGIN:
        return None
    key = excerpt.name(outer.entity)
    named = {excerpt.name(seen.entity): seen.entity for seen in (*rest, outer) if seen.clear}
    return Draft(
        excerpt=excerpt,
        slots={"side": side},
        key=key,
        wrong={n: "spatial" for n in named if n not in (key, indefinite(outer.entity.category))},
        entities=[outer.entity],
        moments=lambda option: filter(None, [excerpt.first_sight(named[option])]),
    )


def place(stretch: Excerpt, rng: Random) -> Draft | None:
    """Ask where a thing is in one picture. One that was pointed out in another has to be found."""
    excerpt = stretch.still(rng)
    if not excerpt.things:
        return None
    thing, entity = rng.choice(excerpt.things)
    sights = [(c, s) for c, own in excerpt.pictures.items() for s in own if s.entity is entity]
    camera, seen = rng.choice(sights)
    cell = _cell([seen.box])
    if cell is None or not seen.clear or (thing.point and thing.camera == camera):
        return None
    elsewhere = thing.camera not in ("", camera)
    return Draft(
        excerpt=excerpt if elsewhere else excerpt.with_cameras([camera]),
        slots={"thing": thing, "camera": camera},
        key=cell,
        refute=any_other("spatial"),
        pool=(thing.camera, camera, thing.point and thing.point[0] // 34),
        entities=[entity],
        moments=lambda _: filter(None, [excerpt.first_sight(entity, camera)]),
        several_cameras=elsewhere,
    )


def event_place(excerpt: Excerpt, rng: Random) -> Draft | None:
    if not excerpt.named:
        return None
    act, event = rng.choice(excerpt.named)
    # Coming into view takes no time, and has its place in its name.
    if len(excerpt.cameras) > 1 or event.start == event.end or act.thing:
        return None
    cell = _cell(excerpt.boxes(event))
    if cell is None:
        return None
    return Draft(
        excerpt=excerpt,
        slots={"anchor": act},
        key=cell,
        refute=any_other("spatial"),
        pool=(act.action, excerpt.cameras),
        events=[event],
    )


def inventory(stretch: Excerpt, rng: Random) -> Draft | None:
    """A scene in which too little happens to tell of is summed up by what is in view."""
    excerpt = stretch.still(rng)
    shown = [(camera, seen) for camera, picture in excerpt.pictures.items() for seen in picture]
    counts = Counter((camera, seen.entity.category) for camera, seen in shown)
    if not 0 < len(counts) <= _MOST_LISTED or not all(seen.clear for _, seen in shown):
        return None
    told = (
        Act(f"{n} {plural(noun)}", "are in view", camera)
        if n > 1
        else Act(indefinite(noun), "is in view", camera)
        for (camera, noun), n in counts.items()
    )
    return Draft(
        excerpt=excerpt,
        key=Account(tuple((act, 1) for act in told)),
        unrivalled=True,
        entities=list({seen.entity.id: seen.entity for _, seen in shown}.values()),
        moments=lambda _: filter(None, (excerpt.first_sight(s.entity, c) for c, s in shown)),
    )


def _centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def _cell(boxes: Sequence[Box]) -> str | None:
    """Return the cell of the 3 by 3 grid that holds the centre of every box, if there is one."""
    cells = {tuple(part(share, 3, _PLACE_MARGIN) for share in _centre(box)) for box in boxes}
    column, row = cells.pop() if len(cells) == 1 else (None, None)
    return None if column is None or row is None else CELLS[row][column]

"""The check that the moments which a row lists are all that its key rests on, and are true."""

from collections.abc import Sequence

from crosslens.construction.evidence import ROUNDING, Evidence, demand
from crosslens.core.moments import INSTANT_SECONDS, Moment


def check_moments(shown: Evidence, moments: Sequence[Moment]) -> None:
    """Raise `UnsoundError` unless the moments cover all that a check relied on, and are true."""
    for event in shown.events_needed.values():
        reach = ROUNDING + INSTANT_SECONDS * (event.start == event.end)
        is_listed = any(
            (moment.event, moment.entity) == (event.id, event.actor)
            and moment.frames > 1
            and moment.camera in (event.cameras or [""])
            and event.start - reach <= moment.start < moment.end <= event.end + reach
            for moment in moments
        )
        demand(is_listed, f"its evidence leaves out where {event.subject} {event.action}")
    seen = {moment.entity for moment in moments if moment.frames}
    demand(shown.entities_needed <= seen, "its evidence leaves out a thing that it is about")
    entities = {entity.id: entity for entity in shown.scene.entities}
    for moment in moments:
        if moment.frames and moment.camera:
            shown.camera(moment.camera)
            stays = entities[moment.entity].sightings if moment.entity in entities else []
            heights = [
                (box[0][3] - box[0][1]) * box[1]
                for stay in stays
                if stay.camera == moment.camera
                for time in (moment.start, *stay.times, moment.end)
                if moment.start <= time <= moment.end and (box := stay.at(time))
            ]
            is_true = 0 < (moment.height or 0) <= min(heights, default=0) + 0.002
            demand(
                is_true or not stays, f"it is not as plain as its evidence says that {moment.text}"
            )

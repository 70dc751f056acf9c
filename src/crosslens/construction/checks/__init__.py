"""For each form of question, which answers the graph makes true."""

from collections.abc import Callable, Mapping

from crosslens.construction.checks import space, time, views
from crosslens.construction.checks.answers import AnswerTest

CHECKS: Mapping[str, Callable[..., AnswerTest]] = {
    "temporal.before": time.before,
    "temporal.after": time.after,
    "temporal.during": time.during,
    "temporal.between": time.between,
    "spatio_temporal.event": space.event_at_direction,
    "spatio_temporal.direction": space.direction_at_event,
    "event_ordering.events": time.order,
    "event_ordering.route": views.route,
    "spatial.direction": space.direction,
    "spatial.distance": space.distance,
    "spatial.places": space.places,
    "spatial.side": space.side,
    "counting.occurrences": time.count_events,
    "counting.instances": views.instances,
    "best_camera.recorded": views.recorded,
    "best_camera.preferred": views.preferred,
    "best_camera.longest": views.longest,
    "best_camera.largest": views.largest,
    "summarization.events": time.summary,
    "summarization.objects": views.inventory,
    "identification.action": time.action,
    "identification.object": views.outermost,
    "localisation.camera": views.showing,
    "localisation.place": views.place,
    "localisation.event_place": views.event_place,
    "localisation.time": time.quarter,
    "prediction.action": time.next_action,
    "prediction.actor": time.next_by_actor,
    "prediction.camera": views.next_camera,
    "view_counting.objects": views.in_picture,
    "view_counting.repeats": time.count_events,
}
"""Each takes the evidence, the answers on offer, and the claim's slots by name."""

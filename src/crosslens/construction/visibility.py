"""The part of `verify` that holds a question's moments to the frames that `run` would send."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from crosslens.benchmarks.custom.questions import questions_of
from crosslens.construction.budget import frame_rate, picture_size
from crosslens.construction.graph import Camera, Scene
from crosslens.construction.preview import custom_planner
from crosslens.core import InputError, QuestionError, Timeline, Video
from crosslens.core.files import Row
from crosslens.core.options import ProtocolOptions
from crosslens.core.threads import concurrently
from crosslens.engine import find_lost_moments
from crosslens.media.files import missing_files
from crosslens.media.store import FrameStore, steady_seconds


class _ForeseeingStore(FrameStore):
    """It takes the scene graph's word for the timeline of a video that is not here yet."""

    def __init__(self) -> None:
        super().__init__()
        self.foreseen: dict[Video, Timeline | None] = {}

    def foresee(self, video: Video, camera: Camera) -> None:
        if video not in self.foreseen:
            fps = frame_rate(camera)
            count = len(video.images) or max(round((camera.end - camera.start) * fps), 1)
            timeline = Timeline(steady_seconds(count, fps), fps, *picture_size(camera))
            self.foreseen[video] = timeline if missing_files([video]) else None

    def timeline(self, video: Video) -> Timeline:
        return self.foreseen.get(video) or super().timeline(video)


def check_frames(
    folder: Path, rows: Sequence[Row], scenes: Mapping[str, Scene]
) -> tuple[dict[str, str], int]:
    """Plan each question as a plain `run` of the folder would.

    Returns:
        Why, by id, some questions' frames do not show their evidence, and how many videos had to
        be foreseen.
    """
    # Several scenes may be parts of one video, which then runs as far as the last of them.
    everywhere = (camera for scene in scenes.values() for camera in scene.cameras if camera.video)
    longest = {c.video: c for c in sorted(everywhere, key=lambda c: c.end - c.start)}
    with _ForeseeingStore() as store:
        planner = custom_planner(store, ProtocolOptions(), folder=folder)

        def check(row: Row) -> tuple[str, str]:
            cameras = {camera.name: camera for camera in scenes[row["provenance"]["scene"]].cameras}
            try:
                (question,) = questions_of([row], folder)
                for view in question.views:
                    camera = cameras[view.name]
                    store.foresee(view.video, longest.get(camera.video, camera))
                lost = find_lost_moments(question, planner.plan(question), store.timeline)
            except (InputError, QuestionError) as error:
                return row["id"], f"it cannot be run: {str(error).rstrip('.')}"
            return row["id"], "; ".join(f"the moment when {m.text} {why}" for m, why in lost[:2])

        problems = dict(concurrently(check, rows, store.workers + 1))
    unseen = {row["id"]: problems[row["id"]] for row in rows if problems[row["id"]]}
    return unseen, sum(timeline is not None for timeline in store.foreseen.values())

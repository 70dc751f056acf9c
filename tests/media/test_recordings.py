"""A camera's consecutive files play as one video, on the clock that their names or tags give."""

import shutil

import av
import pytest

from crosslens.core import (
    Frame,
    Grid,
    MediaError,
    Question,
    QuestionError,
    Render,
    Span,
    Timeline,
    Video,
    View,
)
from crosslens.media.files import missing_files
from crosslens.media.recordings import Recording, join_recordings
from crosslens.media.samplers import Sampling, share_budget, stitched
from tests.support.videos import read_frame, write_image, write_video


def join(names, lengths=60, listed=False, created=None, origins=None):
    """Return the start of each file by name, with the assumption made, at one frame a second."""
    lengths = [lengths] * len(names) if isinstance(lengths, int) else lengths
    recordings = [
        Recording(
            f"/cam/{name}.mp4",
            Timeline(range(length), 1, 8, 8),
            created and created[at],
            origins[at] if origins else 0,
        )
        for at, (name, length) in enumerate(zip(names, lengths, strict=True))
    ]
    paths = tuple(recording.path for recording in recordings)
    playlist = join_recordings(Video("/cam", files=paths if listed else ()), recordings)
    firsts = dict(zip(playlist.paths, playlist.first_frames, strict=True))
    return [playlist.timeline.seconds[firsts[path]] for path in paths], playlist.assumption


@pytest.mark.parametrize(
    "names",
    [
        "20240131_235900 20240201_000000 20240201_000500",
        "gate_2024-01-31_23-59-00 gate_2024-02-01_00-00-00 gate_2024-02-01_00-05-00",
        "2024-01-31T23:59:00 2024-02-01T00:00:00 2024-02-01T00:05:00",
        "2024_0131_235900_001F 2024_0201_000000_002F 2024_0201_000500_003F",
        "ch01_20240131235900_20240201000000 ch01_20240201000000_20240201000100 "
        "ch01_20240201000500_20240201000600",
        "2024-01-31.23-59-00.00-00-00.G3 2024-02-01.00-00-00.00-01-00.G3 "
        "2024-02-01.00-05-00.00-06-00.G3",
        "2024-01-31_23-59 2024-02-01_00-00 2024-02-01_00-05",
        "2024-01-31/23/59.00 2024-02-01/00/00.00 2024-02-01/00/05.00",
        "31-01-2024_23-59-00 01-02-2024_00-00-00 01-02-2024_00-05-00",
        "01-02-2024_10-59-00 01-02-2024_11-00-00 01-02-2024_11-05-00",
        "1706745540 1706745600 1706745900",
        "1706745540000 1706745600000 1706745900000",
        "cam1_10-59-00 cam1_11-00-00 cam1_11-05-00",
        "cam1_235900 cam1_000000 cam1_000500",
    ],
)
def test_names_give_the_start_times_in_any_order(names):
    assert join(names.split())[0] == [0, 60, 360]
    assert join(names.split()[::-1], listed=True)[0] == [360, 60, 0]


@pytest.mark.parametrize(
    ("names", "given", "starts", "assumption"),
    [
        ("000001 000002 000003", {}, [0, 60, 120], "end to end"),
        ("GX010042 GX020042 GX030042", {}, [0, 60, 120], "end to end"),
        ("20240131_0001 20240131_0002", {"lengths": 20}, [0, 20], "end to end"),
        ("20240131_1400 20240131_1401 20240131_1405", {}, [0, 60, 300], "four digits"),
        ("b a c", {"listed": True}, [0, 60, 120], "end to end"),
        ("p1 p2 p3", {"created": [500, 501, 502]}, [0, 60, 120], "end to end"),  # when exported
        ("p1 p2 p3", {"created": [500, 560, 900]}, [0, 60, 400], "start at"),
        ("p1 p2 p3", {"created": [560, 620, 630], "lengths": [60, 60, 10]}, [0, 60, 120], "end at"),
        ("seg1 seg2 seg4", {"origins": [1.4, 61.4, 181.4]}, [0, 60, 180], ""),
        ("20240131_100000 20240131_100100", {"lengths": 62}, [0, 60], ""),
    ],
)
def test_other_clocks_and_what_is_assumed(names, given, starts, assumption):
    found, said = join(names.split(), **given)
    assert found == starts
    assert assumption in said and bool(said) == bool(assumption)


@pytest.mark.parametrize(
    ("names", "why"),
    [
        ("20240131_100000F 20240131_100000R 20240131_100100F", "cover the same time"),
        ("a_10-00-00 a_10-00-20", "cover the same time"),
        ("1_20240131_100000 2_20240131_100000", "different cameras"),
        ("cam1 cam2", "different cameras"),
        ("front rear", "not named alike"),
        ("20240131_100000 export", "not named alike"),
        ("1/a 2/a", "different folders"),
        ("part1 part2 part4", "gap of unknown length"),
        ("01-02-2024_10-00-00 02-02-2024_10-00-00", "day or the month"),
    ],
)
def test_files_that_may_not_follow_one_another_are_refused(names, why):
    with pytest.raises(MediaError, match=why):
        join(names.split())


@pytest.fixture
def camera(tmp_path):
    """Frames at 0 to 4 s and 10 to 12 s. Each file shows its own number as its camera."""
    for number, second in enumerate(("00", "02", "10")):
        write_video(tmp_path / f"gate/2024-01-31_10-00-{second}.mp4", 20, camera=number)
    write_image(tmp_path / "gate/thumbnail.jpg")
    return Video(str(tmp_path / "gate"))


def test_a_folder_or_a_list_plays_as_one_video_with_its_gap(store, camera, tmp_path):
    files = tuple(sorted(map(str, tmp_path.glob("gate/*.mp4"))))
    for video in (camera, Video(files[0], files=files)):
        timeline = store.timeline(video)
        assert (len(timeline), timeline.fps, timeline.duration_seconds) == (60, 10, 12)
        assert timeline.gaps == ((4, 10),)
        assert [timeline.seconds[at] for at in (19, 20, 41)] == pytest.approx([1.9, 2, 10.1])
        store.prepare(video, [59, 0, 19, 20], Render())
        shown = [read_frame(jpeg) for jpeg in store.jpegs(video, [59, 0, 19, 20])]
        assert shown == [(2, 19), (0, 0), (0, 19), (1, 0)]
        grids = [Grid((Frame(video, at, 0, Render()),), ("",)) for at in (5, 25)]
        assert len({image.data for image in store.images(grids)}) == 2
    assert missing_files([camera, Video("list", files=(*files, "/gone.mp4"))]) == ["/gone.mp4"]


def test_no_frame_is_spent_on_a_gap_or_stands_in_for_it(store, camera, tmp_path):
    def question(*views):
        return Question(id="1", task="", kind="open", text="", views=views)

    def sample(span):
        return share_budget(question(View("a", camera, (span,))), 0, store.timeline, 5)

    assert sample(Span(3, 11)) == [30, 35, 40, 45, 50]
    with pytest.raises(QuestionError, match="recorded nothing"):
        sample(Span(5, 9))
    both = question(View("a", camera), View("b", Video(str(write_video(tmp_path / "b.mp4", 110)))))
    sampling = Sampling(both, store.timeline, lambda view: range(8))
    times = [
        [store.timeline(view.video).seconds[frame] for frame in stitched(sampling, at)]
        for at, view in enumerate(both.views)
    ]
    assert times[0] == pytest.approx(times[1]) and len(times[0]) == 8


def test_creation_times_are_read_from_files_in_subfolders_or_not(store, tmp_path, caplog):
    for name, second in (("p1", 0), ("p2", 7)):
        with (
            av.open(str(write_video(tmp_path / "plain.mp4", 20))) as plain,
            av.open(str(tmp_path / f"{name}.mp4"), "w") as tagged,
        ):
            tagged.metadata["creation_time"] = f"2024-01-31T10:00:0{second}Z"
            stream = tagged.add_stream_from_template(plain.streams.video[0])
            for packet in filter(lambda packet: packet.size, plain.demux()):
                packet.stream = stream
                tagged.mux(packet)
    (tmp_path / "plain.mp4").unlink()
    assert store.timeline(Video(str(tmp_path))).gaps == ((2, 7),)
    assert "creation times" in caplog.text
    for day in ("2024-01-31", "2024-02-01"):
        (tmp_path / "nvr" / day).mkdir(parents=True)
        shutil.copy(tmp_path / "p1.mp4", tmp_path / "nvr" / day / "10-00-00.mp4")
    assert store.timeline(Video(str(tmp_path / "nvr"))).gaps == ((2, 86400),)

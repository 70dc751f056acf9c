import io
import json
import random
import shutil
import stat
import subprocess
import sys
import tarfile
import zipfile
from contextlib import ExitStack
from dataclasses import replace

import pytest
from huggingface_hub import constants

import crosslens
from crosslens import InputError
from crosslens.benchmarks.mmsi_video import MMSIVideo
from crosslens.core import StopError
from tests.support import crossvid
from tests.support.hub import Hub
from tests.support.image_lists import egocross_row, mmsi_row

MMSI = "rbler/MMSI-Video-Bench"
ROWS = [mmsi_row(0, (3,)), mmsi_row(1, (2, 2), images=1, type="Prediction"), mmsi_row(2, (2,))]
FRAMES = {
    name: random.Random(name).randbytes(400_000)
    for row in ROWS
    for clip in row["frames_list"]
    for name in clip
}


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Start a stand-in hub, and point the library and any child process at it."""
    with ExitStack() as stack:

        def start(repository, files, token=None):
            hub = stack.enter_context(Hub(repository, files, token))
            template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
            monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
            monkeypatch.setattr(constants, "ENDPOINT", hub.url)
            monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
            monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
            settings = {"ENDPOINT": hub.url, "TOKEN": "other", "HOME": tmp_path, "HUB_OFFLINE": 0}
            for name, value in settings.items():
                monkeypatch.setenv(f"HF_{name}", str(value))
            return hub

        yield start


def zipped(members, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def mmsi_files(top="frames/"):
    return {
        "README.md": b"",
        "mmsivideo.json": json.dumps(ROWS).encode(),
        "frames.zip": zipped({top + name: data for name, data in FRAMES.items()}),
        "ref_images.zip": zipped({"ref_images/1_0.jpg": b"reference"}),
        "videos.zip": b"never needed",
    }


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.mark.parametrize("top", ["frames/", ""])
def test_only_the_chosen_tasks_frames_are_taken(serve, tmp_path, capsys, top):
    hub, data = serve(MMSI, mmsi_files(top)), tmp_path / "data"
    planned = crosslens.fetch("mmsi-video", data=data, tasks="planning", dry_run=True)
    assert not data.exists()
    assert "Media: 5 file(s), 2.0 MB to download" in capsys.readouterr().err

    fetched = crosslens.fetch("mmsi-video", data=data, tasks="planning")
    frames = {f"frames/{name}": data for name, data in FRAMES.items() if name[0] != "1"}
    assert files_in(data) == {"mmsivideo.json": hub.files["mmsivideo.json"], **frames}
    assert (
        planned.download_bytes == fetched.download_bytes == sum(map(len, files_in(data).values()))
    )
    assert not planned.missing and not fetched.missing
    assert {name for name, _ in hub.gets} == {"mmsivideo.json", "frames.zip"}
    assert any(2_800_000 < start < 2_810_000 for _, start in hub.gets), "the gap is jumped"

    rest = crosslens.fetch("mmsi-video", data=data)
    assert (rest.files, rest.present) == (5, 6)
    assert files_in(data)["ref_images/1_0.jpg"] == b"reference"


def test_interrupted_unpacking_goes_on(serve, tmp_path):
    hub, data = serve(MMSI, mmsi_files()), tmp_path / "data"
    hub.reach["frames.zip"] = 1_000_000
    with pytest.raises(StopError, match="same command"):
        crosslens.fetch("mmsi-video", data=data)
    assert files_in(data / "frames") == dict(list(FRAMES.items())[:2])
    hub.reach.clear(), hub.gets.clear()
    crosslens.fetch("mmsi-video", data=data)
    assert files_in(data / "frames") == FRAMES
    assert min(start for name, start in hub.gets if name == "frames.zip") > 800_000


def test_an_archive_downloaded_by_hand_is_used(serve, tmp_path):
    hub = serve(MMSI, mmsi_files())
    (tmp_path / "frames.zip").write_bytes(hub.files["frames.zip"])
    crosslens.fetch("mmsi-video", data=tmp_path)
    assert files_in(tmp_path / "frames") == FRAMES
    assert "frames.zip" not in dict(hub.gets)


def test_a_file_goes_on_from_its_last_byte_and_is_checked(serve, tmp_path):
    hub, data = serve(MMSI, mmsi_files()), tmp_path / "data"
    hub.reach["mmsivideo.json"] = 700
    with pytest.raises(StopError):
        crosslens.fetch("mmsi-video", data=data)
    hub.reach.clear(), hub.gets.clear()
    hub.served["mmsivideo.json"] = hub.files["mmsivideo.json"].replace(b"door", b"wall")
    with pytest.raises(StopError, match="damaged"):
        crosslens.fetch("mmsi-video", data=data)
    assert (hub.gets, files_in(data)) == ([("mmsivideo.json", 700)], {})


def test_a_users_own_file_is_never_overwritten(serve, tmp_path):
    serve(MMSI, mmsi_files())
    (tmp_path / "mmsivideo.json").write_text(mine := json.dumps(ROWS[:1]))
    assert crosslens.fetch("mmsi-video", data=tmp_path).differing == ["mmsivideo.json"]
    assert (tmp_path / "mmsivideo.json").read_text() == mine


def link():
    member = zipfile.ZipInfo("frames/link")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize(
    ("archive", "problem"),
    [
        (lambda tmp: zipped({"../outside": b"x"}), "leads out"),
        (lambda tmp: zipped({"frames\\..\\..\\outside": b"x"}), "leads out"),
        (lambda tmp: zipped({str(tmp / "outside"): b"x"}), "leads out"),
        (lambda tmp: zipped({link(): b".."}), "holds a link"),
        (lambda tmp: zipped({"a.jpg": bytes(2_000_000)}, zipfile.ZIP_DEFLATED), "times its size"),
        (lambda tmp: zipped({min(FRAMES): b"sound"}).replace(b"sound", b"wrong"), "CRC"),
        (lambda tmp: b"<html>", "cannot be unpacked"),
    ],
)
def test_a_harmful_or_damaged_archive_is_refused(serve, tmp_path, archive, problem):
    serve(MMSI, mmsi_files() | {"frames.zip": archive(tmp_path)})
    with pytest.raises(InputError, match=problem):
        crosslens.fetch("mmsi-video", data=tmp_path / "data", tasks="planning")
    assert list(files_in(tmp_path)) == ["data/mmsivideo.json"]


def test_too_little_disk_is_refused_before_any_media(serve, tmp_path, monkeypatch):
    serve(MMSI, mmsi_files())
    usage = shutil.disk_usage(tmp_path)._replace(free=1_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(InputError, match=r"needs 3\.6 MB and has 1\.0 MB free"):
        crosslens.fetch("mmsi-video", data=tmp_path)
    assert not (tmp_path / "frames").exists()


def test_a_hub_library_that_is_too_old_is_named(serve, tmp_path, monkeypatch):
    serve("myuniverse/EgoCross", {})
    monkeypatch.setattr("importlib.metadata.version", lambda library: "0.36.2")
    with pytest.raises(InputError, match=r'has 0\.36\.2\. Run: pip install "huggingface-hub>=2"'):
        crosslens.fetch("egocross", data=tmp_path)


def test_a_gated_data_set_says_how_to_get_in(serve, tmp_path, monkeypatch):
    rows = [egocross_row(1), egocross_row(2, "EgoPet")]
    frames = {name[1:]: name.encode() for row in rows for name in row["video_path"]}
    lost = rows[1]["video_path"][0][1:]
    del frames[lost]
    questions = {"egocross_testbed/egocross_testbed_imgs.json": json.dumps(rows).encode()}
    serve("myuniverse/EgoCross", frames | questions, token="granted")
    data = tmp_path / "data"
    with pytest.raises(InputError, match=r"is gated\. Ask for access at http://127"):
        crosslens.fetch("egocross", data=data)

    monkeypatch.setenv("HF_TOKEN", "granted")
    command = [
        sys.executable,
        "-m",
        "crosslens",
        "fetch",
        "egocross",
        "--tasks",
        "animal",
        "--json",
    ]
    done = subprocess.run([*command, "--data", data], stdin=subprocess.DEVNULL, capture_output=True)
    assert (done.returncode, json.loads(done.stdout)["not_on_hub"]) == (1, [lost])
    assert files_in(data) == questions | {n: d for n, d in frames.items() if "EgoPet" in n}


def test_mistakes_and_data_that_is_not_on_the_hub(serve, tmp_path):
    hub = serve("someone/else", {})
    with pytest.raises(InputError, match="Did you mean 'planning'"):
        crosslens.fetch("mmsi-video", data=tmp_path, tasks="planing")
    with pytest.raises(InputError, match="was not found"):
        crosslens.fetch("mmsi-video", data=tmp_path)
    with pytest.raises(InputError, match="nothing to fetch"):
        crosslens.fetch("custom", data=tmp_path)
    assert "file_link" in crosslens.fetch("clip-cc", data=tmp_path).by_hand
    assert not hub.gets


def test_crossvid_takes_videos_and_drone_folders_and_names_what_is_withheld(serve, tmp_path):
    crossvid.write_media(tmp_path / "hub")
    withheld = crossvid.row("BU", videos=[f"behavior/{n}.mp4" for n in range(3)])
    crossvid.write_questions(crossvid.write_questions(tmp_path / "hub"), BU=[withheld])
    hub, data = serve("Chuntianli/CrossVid", files_in(tmp_path / "hub")), tmp_path / "data"
    drones = crosslens.fetch("crossvid", data=data, tasks="BU,MSR")
    assert files_in(data) == {n: d for n, d in hub.files.items() if not n.startswith("videos/")}
    assert drones.missing == [f"videos/{name}" for name in withheld["videos"]]
    assert not drones.not_on_hub
    assert not crosslens.fetch("crossvid", data=data, tasks="NC").missing
    assert any(name.startswith("videos/") for name in files_in(data))


def test_crossview_takes_its_questions_and_leaves_the_videos_to_the_user(serve, tmp_path):
    videos = ["videos/meva/a.mp4", "videos/meva/b.mp4"]
    row = {"question": "Who?", "options": ["A. X", "B. Y"], "answer": "B", "video_paths": videos}
    questions = json.dumps([row]).encode()
    serve("SWARM-Lab/CrossView", {"meva/qa_temporal.json": questions, "logo.png": b"x"})
    fetched = crosslens.fetch("crossview", data=tmp_path / "data")
    assert files_in(tmp_path / "data") == {"meva/qa_temporal.json": questions}
    assert len(fetched.missing) == 2 and "MEVA" in fetched.by_hand


def tarred(members, mode="w", **fields):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=mode) as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            for field, value in ({"size": len(data)} | fields).items():
                setattr(entry, field, value)
            archive.addfile(entry, io.BytesIO(data))
    return file.getvalue()


@pytest.fixture
def serve_frames(serve, monkeypatch):
    """Serve MMSI's frames in other archives, which a pattern names."""
    download = replace(MMSIVideo.download, media_files=lambda data, questions: ["frames*"])
    monkeypatch.setattr(MMSIVideo, "download", download)
    return lambda archives: serve(MMSI, {"mmsivideo.json": json.dumps(ROWS).encode(), **archives})


def in_parts(name, data):
    return {f"{name}.part.a{x}": data[n * 10**6 :][: 10**6] for n, x in enumerate("abcd")}


IN_FOLDER = {f"frames/{name}": data for name, data in FRAMES.items()}
ARCHIVES = {
    "tar": lambda: {"frames.tar": tarred({f"./{n}": data for n, data in IN_FOLDER.items()})},
    "no top folder": lambda: {"frames.tar": tarred(FRAMES)},
    "another top folder": lambda: {
        "frames.zip": zipped({f"late/{name}": data for name, data in IN_FOLDER.items()})
    },
    "gzip": lambda: {"frames.tar.gz": tarred(IN_FOLDER, "w:gz")},
    "parts": lambda: in_parts("frames.tar", tarred(IN_FOLDER)),
    "gzip in parts": lambda: in_parts("frames.tar", tarred(IN_FOLDER, "w:gz")),
    "many zips": lambda: {
        f"frames_{n:02}.zip": zipped(dict([member])) for n, member in enumerate(IN_FOLDER.items())
    },
}


@pytest.mark.parametrize("kind", ARCHIVES)
def test_any_archive_gives_only_the_wanted_members_once(serve_frames, tmp_path, kind):
    hub, data = serve_frames(ARCHIVES[kind]()), tmp_path / "data"
    planned = crosslens.fetch("mmsi-video", data=data, tasks="planning", dry_run=True)
    assert not data.exists() and not planned.missing
    fetched = crosslens.fetch("mmsi-video", data=data, tasks="planning")
    frames = {name: data for name, data in IN_FOLDER.items() if not name.startswith("frames/1")}
    assert files_in(data) == {"mmsivideo.json": hub.files["mmsivideo.json"], **frames}
    assert planned.download_bytes == fetched.download_bytes
    assert (fetched.download_bytes < 2_100_000) == ("gzip" not in kind)
    again = crosslens.fetch("mmsi-video", data=data, tasks="planning")
    assert (again.download_bytes, again.present) == (0, 6)
    crosslens.fetch("mmsi-video", data=data)
    assert files_in(data / "frames") == FRAMES
    assert sorted(path.name for path in data.iterdir()) == ["frames", "mmsivideo.json"]


@pytest.mark.parametrize("kind", ["parts", "gzip in parts"])
def test_an_interrupted_tar_goes_on(serve_frames, tmp_path, kind):
    hub, data = serve_frames(ARCHIVES[kind]()), tmp_path / "data"
    hub.reach["frames.tar.part.ac"] = 300_000
    with pytest.raises(StopError, match="same command"):
        crosslens.fetch("mmsi-video", data=data)
    hub.reach.clear(), hub.gets.clear()
    crosslens.fetch("mmsi-video", data=data)
    assert files_in(data / "frames") == FRAMES
    assert "frames.tar.part.ab" not in dict(hub.gets)


@pytest.mark.parametrize(
    ("archive", "problem"),
    [
        (lambda: tarred({"../x.jpg": b"x"}), "leads out"),
        (lambda: tarred({"/x.jpg": b"x"}), "leads out"),
        (lambda: tarred({"frames": b""}, type=tarfile.SYMTYPE, linkname=".."), "link"),
        (lambda: tarred({"frames/x": b""}, type=tarfile.FIFOTYPE), "special"),
        (lambda: tarred({"x.txt": bytes(5_000_000)}, "w:gz"), "200 times"),
        (lambda: tarred(IN_FOLDER)[:1_000_000], "cannot be unpacked"),
        (lambda: tarred({"a": bytes(512), "b": b"b"})[:1024], "a part is missing"),
        (lambda: b"<html>", "cannot be unpacked"),
    ],
)
def test_a_harmful_or_damaged_tar_is_refused(serve_frames, tmp_path, archive, problem):
    serve_frames({"frames.tar": archive()})
    for _ in range(2):
        with pytest.raises(InputError, match=problem):
            crosslens.fetch("mmsi-video", data=tmp_path / "data")
    assert not (tmp_path / "data/frames").exists() and not (tmp_path / "x.jpg").exists()

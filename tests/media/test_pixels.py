"""Colours against the standards' own formulas, and sizes against an exact area average."""

import io
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from crosslens.core import Frame, Grid, MediaError, Render, Video
from tests.support.videos import image_size, read_grid, write_image, write_video

COLOURS = np.array([[230, 20, 30], [20, 200, 40], [30, 40, 220], [0, 0, 0], [255, 255, 255]])
LUMA = {"bt709": (0.2126, 0.0722), "smpte170m": (0.299, 0.114), "unknown": (0.299, 0.114)}
CLIP = Path("/usr/share/doc/opencv-doc/examples/data/vtest.avi")


def pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB")).astype(float)


def write_stripes(path, matrix, full_range, bits):
    """Five coloured stripes, converted by the formulas of BT.601 and BT.709."""
    kr, kb = LUMA[matrix]
    red, green, blue = COLOURS.T / 255
    luma = kr * red + (1 - kr - kb) * green + kb * blue
    signal = np.array([luma, (blue - luma) / (2 - 2 * kb), (red - luma) / (2 - 2 * kr)])
    step = 2 ** (bits - 8)
    gains = [2**bits - 1] * 3 if full_range else [219 * step, 224 * step, 224 * step]
    floors = [0 if full_range else 16 * step, 128 * step, 128 * step]
    frame = av.VideoFrame(320, 64, "yuv420p" if bits == 8 else "yuv420p10le")
    for plane, values, gain, floor in zip(frame.planes, signal, gains, floors, strict=True):
        rows = np.frombuffer(plane, f"u{(bits + 7) // 8}").reshape(plane.height, -1)
        rows[:, : plane.width] = np.repeat(np.round(values * gain + floor), plane.width // 5)
    tags = {"colorspace": matrix, "color_range": "pc" if full_range else "tv", "qp": "1"}
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, tags, width=320, height=64)
        stream.codec_context.pix_fmt = frame.format.name
        container.mux(stream.encode(frame) + stream.encode())
    return path


@pytest.mark.parametrize("bits", [8, 10])
@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize("matrix", LUMA)
def test_colours(store, tmp_path, matrix, full_range, bits):
    path = write_stripes(tmp_path / "a.mp4", matrix, full_range, bits)
    for render in (Render(), Render(160), Render(155), Render(160, lanczos=True)):
        shown = pixels(*store.jpegs(path, [0], render))
        centres = ((np.arange(5) + 0.5) * shown.shape[1] / 5).astype(int)
        assert np.abs(shown[10, centres] - COLOURS).max() <= 4, render


def area_average(rgb, width, height):
    def weights(before, after):
        edges, cells = np.arange(after + 1)[:, None] * before / after, np.arange(before)
        covered = np.minimum(edges[1:], cells + 1) - np.maximum(edges[:-1], cells)
        return covered.clip(0) * after / before

    planes = np.ascontiguousarray(rgb.transpose(2, 0, 1), float)  # or NumPy 1 uses no BLAS
    planes = weights(rgb.shape[0], height) @ planes @ weights(rgb.shape[1], width).T
    return planes.transpose(1, 2, 0).round().astype(np.uint8)


def psnr_after_jpeg(data, expected):
    Image.fromarray(expected).save(file := io.BytesIO(), "JPEG", quality=95)
    return 10 * np.log10(255**2 / np.mean((pixels(data) - pixels(file.getvalue())) ** 2))


@pytest.mark.skipif(not CLIP.exists(), reason="needs Debian's opencv-doc")
@pytest.mark.parametrize("side", [360, 359, 700])
def test_real_footage_is_within_38_db_of_the_usual_pipeline(store, tmp_path, side):
    with av.open(str(CLIP)) as container:
        rgb = next(container.decode(video=0)).to_ndarray(format="rgb24")
    render = Render(side)
    expected = area_average(rgb, *render.size(768, 576))
    assert psnr_after_jpeg(*store.jpegs(CLIP, [0], render), expected) > 38

    Image.fromarray(rgb).resize((1920, 1080)).save(still := tmp_path / "a.jpg", quality=92)
    expected = area_average(pixels(still.read_bytes()), *render.size(1920, 1080))
    assert psnr_after_jpeg(*store.jpegs(still, [0], render), expected) > 38


@pytest.mark.parametrize("size", [(2, 2), (2, 400), (400, 6)])
def test_tiny_and_thin_frames(store, tmp_path, size):
    path = write_video(tmp_path / "a.avi", 1, size=size, codec="rawvideo")
    for render in (Render(), Render(50), Render(max_pixels=3)):
        assert image_size(*store.jpegs(path, [0], render)) == render.size(*size)


def grid(store, paths, labels, render=Render()):  # noqa: B008
    cells = tuple(Frame(Video(str(path)), 0, 0, render) for path in paths)
    return store.images([Grid(cells, tuple(labels))])[0].data


@pytest.mark.parametrize(("cameras", "size"), [(1, (1, 1)), (2, (2, 1)), (5, (3, 2)), (10, (4, 3))])
def test_grids_fill_row_by_row(store, tmp_path, cameras, size):
    paths = [
        write_image(tmp_path / f"{n}.png", 7, camera=n, size=(320, 240)) for n in range(cameras)
    ]
    data = grid(store, paths, "ABCDEFGHIJ"[:cameras], Render(keep_stored=True))
    assert image_size(data) == (320 * size[0], 240 * size[1])
    assert read_grid(data, cameras) == [(camera, 7) for camera in range(cameras)]


def test_grid_cells_are_centred_on_black_in_true_colours_under_their_labels(store, tmp_path):
    Image.new("RGB", (320, 96), "red").save(tmp_path / "wide.png")
    Image.new("RGB", (160, 224), "blue").save(tmp_path / "tall.png")
    shown = pixels(grid(store, [tmp_path / "wide.png", tmp_path / "tall.png"], ["Door", "Yard"]))
    assert shown.shape == (224, 640, 3)
    expected = {(150, 300): [255, 0, 0], (200, 480): [0, 0, 255], (60, 300): 0, (100, 395): 0}
    for place, colour in expected.items():
        assert np.abs(shown[place] - colour).max() < 6
    for top, left in [(64, 0), (0, 400)]:
        luma = shown[top + 5 : top + 32, left + 5 : left + 60] @ [0.3, 0.59, 0.11]
        assert luma[1:4, 2:].max() < 25 and luma.max() > 220


def test_labels_in_any_script_can_be_told_apart(store, tmp_path):
    path = write_image(tmp_path / "a.png", size=(320, 240))
    labels = [
        "门口",
        "后院",
        "入口",
        "Вход",
        "Двор",
        "مدخل",
        "द्वार",
        "Tür",
        "Tör",
        "a\nb",
        "",
        "x" * 9999,
    ]
    assert len({grid(store, [path], [label]) for label in labels}) == len(labels)


def test_a_grid_is_cached_until_a_cell_changes(store, tmp_path):
    paths = [write_video(tmp_path / f"{n}.mp4", 2, camera=n, size=(320, 240)) for n in range(2)]
    first = grid(store, paths, "AB")
    store.jobs.clear()
    assert (grid(store, paths, "AB"), store.jobs) == (first, [])
    write_video(paths[1], 2, camera=9, size=(320, 240))
    assert read_grid(grid(store, paths, "AB"), 2) == [(0, 0), (9, 0)]


def test_an_oversized_grid_is_refused(store, tmp_path):
    Image.new("RGB", (40_000, 2)).save(path := tmp_path / "a.png")
    with pytest.raises(MediaError, match="grid of 2 cameras is 80,000 by 2"):
        grid(store, [path, path], "AB")

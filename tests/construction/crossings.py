"""Six people cross two cameras, and the ways in which tools write that down."""

import json

from crosslens.construction.sources import Order, import_scenes

WIDTH, HEIGHT, FPS = 448, 336, 10


def true_boxes(camera):
    """Return each box as frame (from 1), person, left, top, width and height."""
    boxes = []
    for person in range(1, 7):
        first, length = 20 + 80 * person + 110 * (camera - 1), 90 + 25 * person
        for frame in range(first, min(first + length, 740)):
            left = round(10 + 380 * (frame - first) / length, 2)
            boxes.append((frame, person, left, 20 + 45 * person, 30, 60))
    return sorted(boxes)


def write_scene(folder, write, settings="", suffix="txt", size=(WIDTH, HEIGHT)):
    """Write a manifest, and each camera's tracks as `write` gives them: as rows, or as text."""
    manifest = f"fps = {FPS}\nsize = {list(size)}\n{settings}\n"
    for camera in (1, 2):
        content = write(true_boxes(camera))
        if suffix == "json":
            content = json.dumps(content)
        elif not isinstance(content, str):
            content = "".join(",".join(map(str, row)) + "\n" for row in content)
        (folder / f"{camera}.{suffix}").write_text(content)
        manifest += f"[[cameras]]\nvideo = 'cam{camera}.mp4'\ntracks = '{camera}.{suffix}'\n"
    (folder / "scene.toml").write_text(manifest)
    return folder / "scene.toml"


def read_scene(manifest):
    (scene,) = import_scenes("tracks", Order(data=manifest, out=manifest.parent))
    return scene


def list_passages(scene):
    return sorted((e.cameras[0], e.start, e.subject, e.action) for e in scene.events if e.clear)


def true_passages():
    """Everyone comes at the left and goes at the right, unless the footage ends first."""
    passages = []
    for camera in (1, 2):
        for person in range(1, 7):
            times = [(box[0] - 1) / FPS for box in true_boxes(camera) if box[1] == person]
            passages.append((f"cam{camera}", times[0], "a person", "comes into view at the left"))
            if times[-1] < 73:
                action = "goes out of view at the right"
                passages.append((f"cam{camera}", times[-1], "a person", action))
    return sorted(passages)

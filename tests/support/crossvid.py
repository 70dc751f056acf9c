"""A small CrossVid data set of numbered frames, and scripts shaped like the authors'."""
# ruff: noqa: E501

from tests.support.jobs import write_json
from tests.support.videos import write_images, write_video

VIDEOS = [f"cook/{number}.mp4" for number in range(4)]
FRAMES = (100, 61, 5, 40)
"""Of each video, at 10 a second."""
OPTIONS = ["A. salt", "B. sugar", "C. flour", "D. oil"]

_CHOICE = {"question": "What is added?", "options": OPTIONS, "answer": "B"}
_PAIR = {"video A": VIDEOS[0], "video B": VIDEOS[2]}
_DRONE = {
    "vid": 22,
    "objects": [{"id": id} for id in (7, 8, 9, 10, 11)],
    "question": "Does {B2} pass {A1}?",
    "options": OPTIONS,
    "answer": "B",
}
ROWS = {
    "BU": {"videos": VIDEOS[:3], **_CHOICE, "answer": ["A", "C"]},
    "NC": {"videos": VIDEOS[::-1], **_CHOICE},
    "CC": {"videos": VIDEOS, **_CHOICE},
    "PEA": {"videos": [*VIDEOS[:2], VIDEOS[3]], "begin": [1.9, 0, 2], "end": [4.9, 3, 9], **_CHOICE},
    "PI": {"video": VIDEOS[0], "beginning": [0, 3], "ending": [8, 9], "options": OPTIONS, "answer": "B"},
    "FSA": {**_PAIR, "ref_segment": [3, 4.5], "answer": [10, 20]},
    "PSS": {"video": VIDEOS[0], "segments": {"1": [[5, 6], [8, 9]], "2": [[0, 2]], "3": [[3, 5]]}, "answer": "2->3->1"},
    "MSR": _DRONE,
    "MOC": _DRONE,
    "CCQA": {**_PAIR, "question": "How do they differ?", "answer": "One fries.", "scoring_points": ["fries", "boils"]},
}  # fmt: skip


def row(task, id=0, **changes):
    return {"id": id, **ROWS[task], **changes}


def write_media(root):
    """Objects 7 and 8 are in sight from frames 0 and 4 of ten, and object 9 in frame 1 alone."""
    for camera, (name, frames) in enumerate(zip(VIDEOS, FRAMES, strict=True)):
        write_video(root / "videos" / name, frames, camera=camera)

    def box(frame):
        return {"xtl": 21 + frame, "ytl": 11, "xbr": 63, "ybr": 45.5}

    tracks = [
        {"id": 7, "bbox": {str(frame): box(frame) for frame in range(10)}},
        {"id": 8, "bbox": {str(frame): box(frame) if frame > 3 else None for frame in range(10)}},
        {"id": 9, "bbox": {"1": box(1)}},
    ]
    for view in (1, 2):
        write_images(root / f"uav/frames/{view}/22-{view}", 10, camera=view, name="{:04}.jpg")
        write_json(root / f"uav/bbox/{view}/22.json", tracks)
    return root


def write_questions(root, media=None, **rows):
    """The given rows by task, or one of each task."""
    for task, listed in (rows or {task: [row(task)] for task in ROWS}).items():
        write_json(root / "QA" / f"{task}.json", listed)
    for name in ("videos", "uav") if media else ():
        if not (root / name).exists():
            (root / name).symlink_to(media / name)
    return root


_SENDING = """
raise SystemExit("A script must never be run.")

def inference(prompt, frames):
    contents = [{"type": "text", "text": split} for split in prompt.split("<frame>")]
    messages = [{"role": "system", "content": "Be {brief}."}, {"role": "user", "content": contents}]
"""
SCRIPTS = {
    "CC": _SENDING + r"""
INFERENCE = "\nQ {QUESTION}\n{OPTIONS}\n{FRAMES}Go\n"

def evaluate(pair):
    frames_str = ""
    for idx, v in enumerate(pair["videos"]):
        frame_str = "".join(f"<frame>" for _ in range(2))
        frames_str += f"Clip {idx + 1}> " + frame_str
    prompt = INFERENCE.format(QUESTION=pair["question"], OPTIONS="\n".join(pair["options"]), FRAMES=frames_str)
    return inference(prompt, [])
""",
    "MSR": _SENDING + r"""
INFERENCE = "{BBOX}|{FRAMES}"

def evaluate(pair):
    obj_info.append(f"{object_name[obj]} @{frame_no} {bbox['view']} {bbox_info}")
    frame_str = "".join(f"<frame>" for _ in range(2))
    frames_str = "Left" + frame_str + "\nRight" + frame_str
    prompt = INFERENCE.format(FRAMES=frames_str, BBOX="\n".join(obj_info))
""",
    "CCQA": _SENDING + r"""
INFERENCE = "{FRAMES}"

def evaluate(pair):
    frames_str = "One"
    frames_str += "".join(f"<frame>" for _ in range(2))
    frames_str += "Two"
    frames_str += "".join(f"<frame>" for _ in range(2))
    prompt = INFERENCE.format(FRAMES=frames_str)
""",
    "score_CCQA": r"""
SCORE = "{QUESTION} {ANSWER} {POINTS} {{json}}\n{OUTPUT}"

def inference(pair):
    prompt = pair["prompt"]
    messages = [{"role": "system", "content": "Mark it."}, {"role": "user", "content": prompt}]

def prepare():
    prompt = SCORE.format(QUESTION=pair["question"], ANSWER=pair["answer"], POINTS=pair["scoring_points"], OUTPUT=response)
""",
}  # fmt: skip


def write_scripts(root, **replaced):
    (root / "eval").mkdir(parents=True, exist_ok=True)
    for name, source in (SCRIPTS | replaced).items():
        (root / "eval" / f"{name}.py").write_text(source)

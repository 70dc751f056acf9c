"""Made-up questions in MMSI-Video-Bench's and EgoCross's layouts, with numbered frames."""

from tests.support.jobs import write_json
from tests.support.videos import write_image

OPTIONS = ("left", "right", "ahead", "behind")


def mmsi_row(number, lengths=(4,), images=0, **fields):
    """Clip `c` shows camera `c`, and reference image `i` shows camera 9 and number `i`."""
    options = fields.setdefault("options", list(OPTIONS))
    question = fields.pop("question", f"Where is door {number}" + " <image>" * images + "?")
    clips = "".join(f"Clip {c + 1}: <video>\n" for c in range(len(lengths)))
    lines = "\n".join(f"{letter}. {text}" for letter, text in zip("ABCDEF", options, strict=False))
    return {
        "id": f"question_{number:04}",
        "type": "Planning",
        "video_list": [
            {"path": f"{number}_{c}.mp4", "start": 0, "end": length / 2, "base_fps": 4}
            for c, length in enumerate(lengths)
        ],
        "frames_list": [
            [
                f"{number}_{c}/{i // 120:02}:{i / 2 % 60:05.2f}_frame_15_{i}.jpg"
                for i in range(length)
            ]
            for c, length in enumerate(lengths)
        ],
        "ref_images": [f"{number}_{i}.jpg" for i in range(images)],
        "ori_question": question,
        "system_prompt": "You watch clips.",
        "task_prompt": "Think about space. ",
        "user_prompt": f"{clips}{question}\n{lines}\n",
        "format_prompt": 'Reply as {"answer": "X", "reason": "Y"}.',
        "ground_truth": "B",
        "hint": "The hint gives it away.",
    } | fields


def write_mmsi(folder, rows, size=(128, 96)):
    """With `size=None`, only the questions are written."""
    write_json(folder / "mmsivideo.json", rows)
    for row in rows if size else ():
        for camera, names in enumerate(row["frames_list"]):
            for number, name in enumerate(names):
                write_image(folder / "frames" / name, number, camera=camera, size=size)
        for number, name in enumerate(row["ref_images"]):
            write_image(folder / "ref_images" / name, number, camera=9, size=size)
    return folder


def egocross_row(id, dataset="ENIGMA", frames=3, suffix="jpg", **fields):
    folder = f"/egocross_testbed/{dataset}/generated/V{id}/frames/oc_q{id}"
    return {
        "id": id,
        "dataset": dataset,
        "primary_category": "Counting",
        "question_type": "object counting",
        "question_text": f"How many tools are in scene {id}?",
        "options": ["A: 12", "B: 2", "C: 3", "D: 4"],
        "original_video_fps": 30.0,
        "video_path": [f"{folder}/frame_{i}.{suffix}" for i in range(frames)],
    } | fields


def egocross_key(row, **fields):
    key = {"correct_option_letter": "B", "answer_text": "2", "detailed_answer": "Two tools."}
    return row | {"question_id": f"{row['dataset']}_q{row['id']}"} | key | fields


def write_egocross(folder, rows, answers=None, size=(128, 96)):
    write_json(folder / "egocross_testbed/egocross_testbed_imgs.json", rows)
    if answers:
        write_json(folder / "egocross_testbed/egocross_testbed_answers.json", answers)
    for row in rows if size else ():
        for number, name in enumerate(row["video_path"]):
            write_image(folder / name.lstrip("/"), number, size=size)
    return folder

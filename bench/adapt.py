"""All three ways of adapting SmolVLM2-256M to simulated scenes, on the same held-out scenes.

It measures accuracy, not speed. With the same --work it goes on.
"""

import shutil
from collections import Counter
from pathlib import Path

import crosslens
from bench.common import Row, main
from crosslens.adaptation.workspace import Adapted
from crosslens.models.local.vision_cache import share_features

MODEL = "hf/HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
# Both are answered from one frame, which is what two CPU cores can afford.
FAMILIES = {"view_counting.objects": 200, "view_counting_open.objects": 200}
ASKING = {"frames": 1, "max_tokens": 8}
CONTEXT = (
    "The picture shows coloured cubes, balls and cones on a tiled floor. Count only the shape "
    "that is asked about. There may be none. Grey arrows are not objects."
)


def measure(work: Path) -> list[Row]:
    work = work / "adapt"
    data = work / "scenes/questions.jsonl"
    if not data.exists():
        crosslens.generate(
            "simulated", out=data.parent, scenes=48, families=FAMILIES, test_share=1 / 3
        )
    (work / "context.txt").write_text(CONTEXT)

    def arguments(name: str) -> dict[str, object]:
        if name != "sft" and not (work / name).exists():
            shutil.copytree(work / "sft/before", work / name / "before")
        return {"data": data, "model": MODEL, "out": work / name, **ASKING}

    with share_features():
        sft = crosslens.adapt_sft(
            "custom", **arguments("sft"), steps=160, batch_size=4, micro_batch=4, learning_rate=5e-4
        )
        grpo = {
            f"GRPO at a rate of {rate:.0e}": crosslens.adapt_grpo(
                "custom",
                **arguments(name),
                steps=32,
                batch_size=2,
                generations=4,
                micro_batch=4,
                learning_rate=rate,
            )
            for name, rate in {"grpo": 2e-4, "grpo2": 2e-5}.items()
        }
        prompt = crosslens.adapt_prompt(
            "custom", **arguments("prompt"), steps=1, by="task", context=work / "context.txt"
        )
    return [
        _change("SFT", sft, "interval above 0"),
        _blind(sft),
        *(_change(name, result) for name, result in grpo.items()),
        _change("prompt learning", prompt),
    ]


def _change(name: str, result: Adapted, target: str = "") -> Row:
    found = next(found for found in result.differences if found.name == "overall")
    change = f"{100 * found.value:+.1f} points ({100 * found.low:+.1f} to {100 * found.high:+.1f})"
    work = f"accuracy on {found.n} held-out questions after {name}"
    return Row(work, "before", f"{found.before:.1%}", f"{found.after:.1%}", change, target)


def _blind(result: Adapted) -> Row:
    """Counts have no options, so guessing means always giving each task's commonest key."""
    questions = crosslens.read_run(result.folder / "blind").job.questions
    keys = Counter((question.task, question.answer) for question in questions)
    best = {task: count for (task, _), count in reversed(keys.most_common())}
    score = result.blind.scores["overall"]
    return Row(
        "the same adapter, blind",
        "the best constant answer",
        f"{sum(best.values()) / len(questions):.1%}",
        f"{score.value:.1%}",
        f"{score.low:.1%} to {score.high:.1%}",
        "near chance",
    )


if __name__ == "__main__":
    main(measure)

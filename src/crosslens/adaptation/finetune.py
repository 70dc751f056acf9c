"""`adapt sft` and `adapt grpo`: train, then measure before and after."""

import math
import os
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Unpack

from crosslens.adaptation.lessons import Lessons
from crosslens.adaptation.recipe import Recipe
from crosslens.adaptation.splits import Split, load_split
from crosslens.adaptation.workspace import Adapted, Workspace, by_domain
from crosslens.core import InputError
from crosslens.core.errors import require
from crosslens.core.options import PathLike, RunOptions, TrainingOptions, given
from crosslens.core.progress import notify
from crosslens.engine import budget_of, prepare_judges, refuse_missing_media
from crosslens.media.store import FrameStore
from crosslens.runs import Job, model_record, weights_digest
from crosslens.scoring.credit import FREE_TEXT

_EPOCHS = {"sft": 2, "grpo": 1}


def adapt_sft(
    benchmark: str,
    *,
    data: PathLike,
    model: str,
    out: PathLike,
    test_share: float | None = None,
    seed: int = 0,
    **options: Unpack[TrainingOptions],
) -> Adapted | None:
    """Fine-tune an `hf/` model on the keys, for two epochs unless `steps` is given.

    `out` becomes a model. The same call goes on after an interruption, or to more `steps`.
    Under Accelerate the first process evaluates, and the others return None.
    """
    if options.get("think"):
        raise InputError("The keys hold no reasoning to imitate. Use --think with `adapt grpo`.")
    return _adapt(benchmark, data, model, out, test_share, options, Recipe("sft", seed))


def adapt_grpo(
    benchmark: str,
    *,
    data: PathLike,
    model: str,
    out: PathLike,
    test_share: float | None = None,
    seed: int = 0,
    generations: int = 8,
    **options: Unpack[TrainingOptions],
) -> Adapted | None:
    """Like `adapt_sft`, but for one epoch the model learns from what its own replies score."""
    recipe = Recipe("grpo", seed, generations=generations)
    return _adapt(benchmark, data, model, out, test_share, options, recipe)


def _adapt(
    benchmark: str,
    data: PathLike,
    model: str,
    out: PathLike,
    test_share: float | None,
    options: TrainingOptions,
    recipe: Recipe,
) -> Adapted | None:
    require("train", "torch", "transformers", "trl", "peft")
    options = given(options, TrainingOptions)
    recipe, steps = recipe.given(options), options.get("steps")
    name, workspace = _local_name(model, options), Workspace(out)
    if steps is not None and steps < 1:
        raise InputError(f"--steps must be at least 1, not {steps}.")
    # Accelerate and torchrun both set these.
    processes, is_first = int(os.environ.get("WORLD_SIZE", 1)), os.environ.get("RANK", "0") == "0"
    recipe.passes_per_step(processes)  # sizes that do not divide are refused at once
    split = load_split(benchmark, data, options, test_share, recipe.seed)
    job, held_out = _teachable(split, recipe), split.held_out.job()
    if not options.get("allow_missing"):
        refuse_missing_media(job, [*job.questions, *held_out.questions])
    budget = budget_of(options, workspace.spent() if "max_cost" in options else ())
    prepare_judges(held_out, options, budget)  # a mistyped one is refused before training
    notify(f"{len(job.questions):,} questions to train on, {len(held_out.questions):,} held out.")
    steps = steps or math.ceil(_EPOCHS[recipe.method] * len(job.questions) / recipe.batch_size)

    settings = {"model": name, "weights": weights_digest(f"hf/{name}"), **asdict(recipe)}
    del settings["micro_batch"]  # it is what to lower after running out of memory
    from crosslens.models.local.vision_cache import sharing_features

    with workspace.adopted(settings, split) if is_first else nullcontext(), sharing_features():
        if not workspace.holds_model_at(steps):
            from crosslens.adaptation.loop import train

            marks = split.marker.record(job.questions) | job.exposure | model_record(model)
            with FrameStore() as store:
                lessons = Lessons(job, store, options.get("allow_missing", False))
                train(name, lessons, recipe, steps, marks, workspace, processes)
        if not is_first:
            return None

        adapted = f"hf/{workspace.path}"
        before, was = workspace.evaluate("before", held_out, f"hf/{name}", options, budget)
        after, now = workspace.evaluate("after", held_out, adapted, options, budget)
        blind = None
        if not held_out.protocol.blind:
            unseeing = split.held_out.job(blind=True, view=None, drop_view=None, cues=None)
            _, blind = workspace.evaluate("blind", unseeing, adapted, options, budget)
        return workspace.conclude(
            Adapted(
                method=recipe.method,
                model=adapted,
                folder=workspace.path,
                train=len(job.questions),
                held_out=len(held_out.questions),
                differences=by_domain(before, after),
                before=was,
                after=now,
                blind=blind,
            )
        )


def _local_name(model: str, options: RunOptions) -> str:
    """A folder's is absolute, since an adapter finds its base by this name from anywhere."""
    provider, _, name = model.strip().partition("/")
    if provider.lower() != "hf" or not name or options.get("base_url"):
        raise InputError(
            "Training needs the weights, so give --model hf/ID_OR_FOLDER and no --base-url. "
            "`adapt prompt` works with any model."
        )
    folder = Path(name).expanduser()
    return os.path.abspath(folder) if folder.is_dir() else name


def _teachable(split: Split, recipe: Recipe) -> Job:
    job = split.train.job(limit=None)
    if recipe.method == "sft":
        return job
    graded = [question for question in job.questions if question.kind not in FREE_TEXT]
    if not graded:
        raise InputError("GRPO has no reward for free text, and there is no other kind. Use sft.")
    if left_out := len(job.questions) - len(graded):
        notify(f"{left_out:,} free-text questions are not trained on: they would need a judge.")
    return replace(job, questions=graded)

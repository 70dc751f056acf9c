"""`adapt sft` and `adapt grpo`: train, then measure before and after."""

import math
import os
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from crosslens.adaptation.lessons import Lessons
from crosslens.adaptation.recipe import TrainingRecipe
from crosslens.adaptation.splits import Split, load_split
from crosslens.adaptation.workspace import Adapted, Workspace, compare_by_domain
from crosslens.core import InputError
from crosslens.core.errors import require
from crosslens.core.options import PathLike, RunOptions, TrainingOptions
from crosslens.core.progress import notify
from crosslens.engine import prepare_judges, refuse_missing_media, refuse_unsuited
from crosslens.media.store import FrameStore
from crosslens.models import Gateway, Provider, find_provider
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
    **options: Any,
) -> Adapted | None:
    """Fine-tune an `hf/` model on the keys, for two epochs unless `steps` is given.

    `out` becomes a model. The same call goes on after an interruption, or to more `steps`.
    Under Accelerate the first process evaluates, and the others return None.

    Args:
        benchmark: A name that `list_benchmarks` gives.
        data: The benchmark's folder, or a file of your own questions.
        model: "hf/ID" or "hf/FOLDER".
        out: The folder that gets the adapter, and its runs before and after.
        test_share: The share to hold out by footage. By default the named splits, or else 0.3.
        **options: Any field of `TrainingOptions`, such as `steps`, `frames` or `seed`.
    """
    if (chosen := TrainingOptions.parse(options)).think:
        raise InputError("The keys hold no reasoning to imitate. Use --think with `adapt grpo`.")
    return _adapt(benchmark, data, model, out, test_share, chosen, TrainingRecipe.of("sft", chosen))


def adapt_grpo(
    benchmark: str,
    *,
    data: PathLike,
    model: str,
    out: PathLike,
    test_share: float | None = None,
    generations: int = 8,
    **options: Any,
) -> Adapted | None:
    """Have an `hf/` model learn from what its own replies score, for one epoch by default.

    Args:
        benchmark: A name that `list_benchmarks` gives.
        data: The benchmark's folder, or a file of your own questions.
        model: "hf/ID" or "hf/FOLDER".
        out: The folder that gets the adapter, and its runs before and after.
        test_share: The share to hold out by footage. By default the named splits, or else 0.3.
        generations: How many replies are sampled for each question.
        **options: Any field of `TrainingOptions`, such as `steps`, `frames` or `seed`.
    """
    chosen = TrainingOptions.parse(options)
    recipe = TrainingRecipe.of("grpo", chosen, generations)
    return _adapt(benchmark, data, model, out, test_share, chosen, recipe)


def _adapt(
    benchmark: str,
    data: PathLike,
    model: str,
    out: PathLike,
    test_share: float | None,
    options: TrainingOptions,
    recipe: TrainingRecipe,
) -> Adapted | None:
    require("train", "torch", "transformers", "trl", "peft")
    steps = options.steps
    base, workspace = _find_trainable(model, options), Workspace(out)
    # Accelerate and torchrun both set these.
    processes, is_first = int(os.environ.get("WORLD_SIZE", 1)), os.environ.get("RANK", "0") == "0"
    recipe.passes_per_step(processes)  # sizes that do not divide are refused at once
    split = load_split(benchmark, data, options, test_share)
    job = _select_teachable(split, recipe)
    held_out = workspace.continue_sample("before", split.held_out.job(), options)
    refuse_unsuited(job, base)
    if not options.allow_missing:
        refuse_missing_media(job, [*job.questions, *held_out.questions])
    gateway = Gateway(options, workspace.read_charges())
    prepare_judges(held_out, options, gateway)  # a mistyped one is refused before training
    notify(f"{len(job.questions):,} questions to train on, {len(held_out.questions):,} held out.")
    steps = steps or math.ceil(_EPOCHS[recipe.method] * len(job.questions) / recipe.batch_size)

    settings = {"model": base.name, "weights": weights_digest(base.spec), **asdict(recipe)}
    del settings["micro_batch"]  # it is what to lower after running out of memory
    from crosslens.models.local.vision_cache import share_features

    with workspace.adopt(settings, split) if is_first else nullcontext(), share_features():
        if not workspace.holds_model_at(steps):
            from crosslens.adaptation.loop import train

            marks = split.marker.record(job.questions) | job.exposure | model_record(model)
            with FrameStore() as store:
                lessons = Lessons(job, store, options.allow_missing)
                train(base.name, lessons, recipe, steps, marks, workspace, processes)
        if not is_first:
            return None

        tuned = find_provider(f"{base.kind}/{workspace.path}")
        before, was = workspace.evaluate("before", held_out, base, options, gateway)
        after, now = workspace.evaluate("after", held_out, tuned, options, gateway)
        blind = None
        if not held_out.protocol.blind:
            unseeing = split.held_out.job(blind=True, view=None, drop_view=None, cues=None)
            unseeing = workspace.continue_sample("before", unseeing, options)
            _, blind = workspace.evaluate("blind", unseeing, tuned, options, gateway)
        return workspace.conclude(
            Adapted(
                method=recipe.method,
                model=tuned.spec,
                folder=workspace.path,
                train=len(job.questions),
                held_out=len(held_out.questions),
                differences=compare_by_domain(before, after),
                before=was,
                after=now,
                blind=blind,
            )
        )


def _find_trainable(model: str, options: RunOptions) -> Provider:
    """A folder's name is made absolute, since an adapter finds its base by it from anywhere."""
    provider = find_provider(model)
    if not provider.is_trainable or options.base_url:
        raise InputError(
            "Training needs the weights, so give --model hf/ID_OR_FOLDER and no --base-url. "
            "`adapt prompt` works with any model."
        )
    folder = Path(provider.name).expanduser()
    return (
        find_provider(f"{provider.kind}/{os.path.abspath(folder)}") if folder.is_dir() else provider
    )


def _select_teachable(split: Split, recipe: TrainingRecipe) -> Job:
    job = split.train.job(limit=None)
    if recipe.method == "sft":
        return job
    graded = [question for question in job.questions if question.kind not in FREE_TEXT]
    if not graded:
        raise InputError("GRPO has no reward for free text, and there is no other kind. Use sft.")
    if left_out := len(job.questions) - len(graded):
        notify(f"{left_out:,} free-text questions are not trained on: they would need a judge.")
    return replace(job, questions=graded)

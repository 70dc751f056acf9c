"""The options that `run` shares with other commands, for Python and the command line alike.

Each one's annotation is its help text, and `max_side` is `--max-side`.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypedDict, TypeVar, cast, get_args

from crosslens.core.errors import InputError, unknown

PathLike = str | Path
Names = str | Sequence[str]
_NUMBERS: Mapping[object, tuple[type, ...]] = {bool: (int,), int: (int,), float: (int, float)}


class Selection(TypedDict, total=False):
    """Which questions"""

    tasks: Annotated[Names, "Only these tasks, separated by commas."]
    settings: Annotated[Mapping[str, str], "A benchmark's own setting, as NAME=VALUE."]


class Subset(Selection, total=False):
    limit: Annotated[int, "Only this many questions, spread evenly over the tasks."]


class ProtocolOptions(Subset, total=False):
    """What is asked"""

    frames: Annotated[int, "Frames per question (for crossview, per camera)."]
    max_side: Annotated[int, "Shrink frames to this many pixels on the long side; 0 for no limit."]
    max_pixels: Annotated[int, "Shrink frames to this many pixels in all; 0 for no limit."]
    sampler: Annotated[str, "uniform, consecutive, stitched or aks."]
    scorer: Annotated[str, "The CLIP or SigLIP-style model that aks ranks frames with."]
    prompts: Annotated[PathLike, "A TOML file of prompt templates, replacing the benchmark's."]
    trained_on: Annotated[Names, "The folder that `adapt` wrote, if a server has its model."]
    blind: Annotated[bool, "Show no frames."]
    view: Annotated[str, "Show only this view, by name or by number from 1."]
    drop_view: Annotated[str, "Leave out this view, by name or by number from 1."]
    rotate: Annotated[bool, "Ask once per rotation of the options, and add circular accuracy."]
    think: Annotated[bool, "Ask for a chain of thought before the answer."]
    cues: Annotated[PathLike, "A PLY point cloud, or a folder of them, to show as 3D cues."]
    cues_up: Annotated[str, "The point clouds' up axis, such as z. Default: -y, as in COLMAP."]
    max_tokens: Annotated[int, "The output budget."]
    temperature: Annotated[float, "The sampling temperature."]
    top_p: Annotated[float, "The nucleus sampling mass."]
    reasoning_effort: Annotated[str, "For reasoning models, such as low or high."]
    extra_body: Annotated[Mapping[str, Any], "A further request field, as NAME=JSON."]


class Spending(TypedDict, total=False):
    concurrency: Annotated[int, "The most requests in flight. Default: 16."]
    timeout: Annotated[float, "Seconds to wait for one reply. Default: 600."]
    max_cost: Annotated[float, "Stop, resumably, before the run has cost more dollars than this."]
    price: Annotated[Mapping[str, str], "Dollars per million tokens, as SPEC=INPUT,OUTPUT."]


class JudgeOptions(Spending, total=False):
    """Judges and spending"""

    judge: Annotated[Names, "A model or embedder that grades free text. Repeat for several."]
    judge_base_url: Annotated[Names, "The judge's server, if it is not the model's."]


class ScoreOptions(JudgeOptions, total=False):
    """Scoring again"""

    data: Annotated[PathLike, "Read the answers again from here, if they are new."]
    drop_judge: Annotated[Names, "A judge whose verdicts are to count no longer."]


class ServerOptions(TypedDict, total=False):
    """The model's server"""

    base_url: Annotated[Names, "Such as http://127.0.0.1:8000/v1. Repeat for replicas."]
    max_images: Annotated[int, "Images allowed in a request, if not the provider's usual limit."]
    max_request_mb: Annotated[float, "Megabytes allowed in a request, likewise."]
    allow_missing: Annotated[bool, "Run the questions whose media is there, and fail the rest."]


class ImportOptions(ProtocolOptions, JudgeOptions, total=False):
    """Those that make sense with no model to ask."""


class RunOptions(ImportOptions, ServerOptions, total=False):
    """All of them."""


class TrainingOptions(RunOptions, total=False):
    """Training"""

    steps: Annotated[int, "Default: two epochs for sft, and one for grpo."]
    full: Annotated[bool, "Train the whole language model, not LoRA."]
    rank: Annotated[int, "LoRA's rank. Default: 16."]
    learning_rate: Annotated[float, "Default: 2e-4 for sft, 2e-5 for grpo; 1/20 of it with --full."]
    batch_size: Annotated[int, "Questions per step, over all processes. Default: 8."]
    micro_batch: Annotated[int, "Replies in one pass. More is faster, if they fit. Default: 1."]


class AuthorOptions(Spending, total=False):
    """Models that look and write"""

    model: Annotated[str, "The vision model that captions, describes and checks."]
    base_url: Annotated[Names, "Its server, such as http://127.0.0.1:8000/v1."]
    writer: Annotated[str, "The model that drafts or rewords, if it is not --model."]
    writer_base_url: Annotated[Names, "The writer's server, if it is not the model's."]
    describe: Annotated[Names, "What --model adds to annotations: objects, moments or both."]
    reword: Annotated[bool, "Have the writer put the templates' text in other words."]
    frames: Annotated[int, "For captions: frames per video, and per question. Default: 32."]
    max_tokens: Annotated[int, "The output budget. Default: 4096."]


def as_names(value: Names | None) -> tuple[str, ...]:
    """One name or several, without repeats."""
    one = isinstance(value, str | Path)
    return (str(value),) if one else tuple(dict.fromkeys(value or ()))


def comma_separated(value: Names | None) -> list[str]:
    """Likewise, where one text may list several."""
    names = (name.strip() for text in as_names(value) for name in text.split(","))
    return list(dict.fromkeys(filter(None, names)))


def user_path(path: PathLike) -> Path:
    """Absolute, and with `~` spelt out, as a shell would have done."""
    return Path(os.path.abspath(os.path.expanduser(path)))


def flag_of(option: str) -> str:
    return "--set" if option == "settings" else f"--{option.replace('_', '-')}"


Options = TypeVar("Options", bound=Mapping[str, object])


def given(options: Options, allowed: type[Options]) -> Options:
    """The options that are not None. Python would let a misspelt one through `**options`."""
    for name in options.keys() - allowed.__annotations__.keys():
        raise unknown("option", name, allowed.__annotations__)
    chosen = {name: value for name, value in options.items() if value is not None}
    for name, value in chosen.items():
        kind = get_args(allowed.__annotations__[name])[0]
        if kind in _NUMBERS and not isinstance(value, _NUMBERS[kind]):
            raise InputError(f"{name} must be of type {kind.__name__}, not {value!r}.")
    return cast("Options", chosen)

"""The options that commands share, parsed once where a call enters and frozen from there on.

They say what is asked (`ProtocolOptions`), where it goes (`ServerOptions`, `JudgeOptions`) and
what it may cost (`Spending`). Each field is also a flag: `max_side` is `--max-side`.
"""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import Any, Self, get_args, get_origin

from crosslens.core.errors import InputError, unknown
from crosslens.core.sample import parse_limit

PathLike = str | Path
Names = str | Sequence[str]
Code = str | Callable[..., Any]
"""A built-in name, `FILE.py:NAME`, or the function itself."""

MAX_FRAMES = 20_000


def _option(default: Any, about: str, least: float = -math.inf, most: float = math.inf) -> Any:
    metadata = {"help": about, "least": least, "most": most}
    if default == {}:
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Options:
    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Check a caller's keyword arguments. One that is None counts as not given."""
        known = {item.name: item for item in fields(cls)}
        for name in given.keys() - known.keys():
            raise unknown("option", name, known)
        chosen = ((name, value) for name, value in given.items() if value is not None)
        return cls(**{name: _convert(known[name], value) for name, value in chosen})


@dataclass(frozen=True, kw_only=True)
class Selection(Options):
    """Which questions"""

    tasks: tuple[str, ...] = _option((), "Only these tasks, separated by commas.")
    settings: Mapping[str, str] = _option({}, "A benchmark's own setting, as NAME=VALUE.")
    limit: int | str | None = _option(None, "A random sample: so many questions, or 10%.")
    seed: int = _option(0, "Decides the sample, and any split. Default: 0.")


@dataclass(frozen=True, kw_only=True)
class ProtocolOptions(Selection):
    """What is asked"""

    like: str | None = _option(None, "Ask as this published row was, such as Qwen2.5-VL-7B.")
    frames: int | None = _option(
        None, "Frames per question (for crossview, per camera).", 1, MAX_FRAMES
    )
    fps: float | None = _option(None, "Sample at this rate, up to --frames.", 0.0001, 1000)
    input: str | None = _option(None, "images, or video to send each view as one video.")
    max_side: int | None = _option(
        None, "Shrink frames to this many pixels on the long side; 0 for no limit.", 0
    )
    max_pixels: int | None = _option(
        None, "Shrink frames to this many pixels in all; 0 for no limit.", 0
    )
    sampler: Code | None = _option(None, "uniform, consecutive, stitched, aks or FILE.py:NAME.")
    scorer: str | None = _option(None, "The CLIP or SigLIP-style model that aks ranks frames with.")
    method: Code | None = _option(None, "How a question is answered: explore, or FILE.py:NAME.")
    samples: int = _option(1, "Ask so many times, and take the majority's answer.", 1, 1000)
    prompts: PathLike | None = _option(
        None, "A TOML file of prompt templates, replacing the benchmark's."
    )
    trained_on: tuple[str, ...] = _option(
        (), "The folder that `adapt` wrote, if a server has its model."
    )
    blind: bool = _option(False, "Show no frames, and no subtitles.")
    view: str | None = _option(None, "Show only this view, by name or by number from 1.")
    drop_view: str | None = _option(None, "Leave out this view, by name or by number from 1.")
    rotate: bool = _option(
        False, "Ask once per rotation of the options, and add circular accuracy."
    )
    subtitles: bool = _option(False, "Show each video's subtitles with its frames.")
    think: bool = _option(False, "Ask for a chain of thought before the answer.")
    cues: PathLike | None = _option(
        None, "A PLY point cloud, or a folder of them, to show as 3D cues."
    )
    cues_up: str = _option("-y", "The point clouds' up axis, such as z. Default: -y, as in COLMAP.")
    max_tokens: int | None = _option(None, "The output budget.", 1)
    temperature: float | None = _option(None, "The sampling temperature.", 0)
    top_p: float | None = _option(None, "The nucleus sampling mass.", 0, 1)
    image_detail: str | None = _option(
        None, "low or high: OpenAI's image detail and Gemini's media resolution."
    )
    reasoning_effort: str | None = _option(None, "For reasoning models, such as low or high.")
    extra_body: Mapping[str, Any] = _option({}, "A further request field, as NAME=JSON.")


@dataclass(frozen=True, kw_only=True)
class ServerOptions(Options):
    """The model's server"""

    base_url: tuple[str, ...] = _option(
        (), "Such as http://127.0.0.1:8000/v1. Repeat for replicas."
    )
    api_key_env: str | None = _option(
        None, "The variable that holds its key, if not the provider's usual one."
    )
    revision: str | None = _option(None, "A name for the weights, such as step-2000.")
    tier: str | None = _option(None, "flex: OpenAI's and Google's slower tier, at half the price.")
    max_images: int | None = _option(
        None, "Images allowed in a request, if not the provider's usual limit.", 0
    )
    max_request_mb: float | None = _option(
        None, "Megabytes allowed in a request, if not the provider's usual limit.", 0, 1e6
    )


@dataclass(frozen=True, kw_only=True)
class Spending(Options):
    """Spending"""

    concurrency: int | None = _option(None, "The most requests in flight. Default: 16.", 1, 2048)
    timeout: float = _option(600.0, "Seconds to wait for one reply. Default: 600.", 0.001, 1e6)
    max_cost: float | None = _option(
        None, "Stop, resumably, before the run has cost more dollars than this.", 0
    )
    price: Mapping[str, str] = _option({}, "Dollars per million tokens, as SPEC=INPUT,OUTPUT.")


@dataclass(frozen=True, kw_only=True)
class JudgeOptions(Spending):
    """Judges"""

    judge: tuple[str, ...] = _option(
        (), "A model or embedder that grades free text. Repeat for several."
    )
    judge_base_url: tuple[str, ...] = _option((), "The judge's server, if it is not the model's.")
    judge_api_key_env: str | None = _option(
        None, "The variable that holds the judge's key, if not the provider's usual one."
    )

    @property
    def judge_server(self) -> ServerOptions:
        return ServerOptions(base_url=self.judge_base_url, api_key_env=self.judge_api_key_env)


@dataclass(frozen=True, kw_only=True)
class ImportOptions(JudgeOptions, ProtocolOptions):
    """The options that make sense with no model to ask."""


@dataclass(frozen=True, kw_only=True)
class AskOptions(Spending, ServerOptions, ProtocolOptions):
    """The options that make sense with nothing to score."""


@dataclass(frozen=True, kw_only=True)
class RunOptions(JudgeOptions, ServerOptions, ProtocolOptions):
    """Missing media"""

    allow_missing: bool = _option(
        False, "Run the questions whose media is there, and fail the rest."
    )


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(RunOptions):
    """Training"""

    steps: int | None = _option(None, "Default: two epochs for sft, and one for grpo.", 1)
    full: bool = _option(False, "Train the whole language model, not LoRA.")
    rank: int = _option(16, "LoRA's rank. Default: 16.", 1)
    learning_rate: float | None = _option(
        None, "Default: 2e-4 for sft, 2e-5 for grpo; 1/20 of it with --full."
    )
    batch_size: int = _option(8, "Questions per step, over all processes. Default: 8.", 1)
    micro_batch: int = _option(
        1, "Replies in one pass. More is faster, if they fit. Default: 1.", 1
    )


@dataclass(frozen=True, kw_only=True)
class AuthorOptions(Spending, ServerOptions):
    """Models that look and write"""

    model: str | None = _option(None, "The vision model that captions, describes and checks.")
    writer: str | None = _option(None, "The model that drafts or rewords, if it is not --model.")
    writer_base_url: tuple[str, ...] = _option((), "The writer's server, if it is not the model's.")
    describe: tuple[str, ...] = _option(
        (), "What --model adds to annotations: objects, moments or both."
    )
    reword: bool = _option(False, "Have the writer put the templates' text in other words.")
    frames: int | None = _option(
        None, "The frames that a question is built for. Default: 128; captions: 32.", 1, MAX_FRAMES
    )
    max_tokens: int = _option(4096, "The output budget. Default: 4096.", 1)


def as_names(value: Names | None) -> tuple[str, ...]:
    """Return one name or several as a tuple without repeats."""
    one = isinstance(value, str | Path)
    return (str(value),) if one else tuple(dict.fromkeys(map(str, value or ())))


def split_names(value: Names | None) -> list[str]:
    """Return the names in texts that may each list several, separated by commas."""
    names = (name.strip() for text in as_names(value) for name in text.split(","))
    return list(dict.fromkeys(filter(None, names)))


def user_path(path: PathLike) -> Path:
    """Make a path absolute and expand `~`, as a shell would have done."""
    return Path(os.path.abspath(os.path.expanduser(path)))


def flag_of(option: str) -> str:
    return "--set" if option == "settings" else f"--{option.replace('_', '-')}"


def _convert(option: Field[Any], value: Any) -> Any:
    name, kinds = option.name, get_args(option.type) or (option.type,)
    if name == "limit":
        return parse_limit(value)
    if get_origin(option.type) is tuple:
        return as_names(value)
    if get_origin(option.type) is Mapping:
        if not isinstance(value, Mapping):
            raise InputError(f"{name} must be a dictionary, not {value!r}.")
        return dict(value)
    if (kind := kinds[0]) is str:  # a view or a revision may be given as a number
        return str(value) if isinstance(value, int | float) else value
    if not isinstance(value, (int, float) if kind is float else int):
        raise InputError(f"{name} must be of type {kind.__name__}, not {value!r}.")
    if not value >= (least := option.metadata["least"]):
        raise InputError(f"{flag_of(name)} must be at least {least}, not {value}.")
    if value > (most := option.metadata["most"]):
        raise InputError(f"{flag_of(name)} may be at most {most:,.0f}, not {value:,}.")
    return value

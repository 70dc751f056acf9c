"""What a `benchmark.toml` may say. It is only ever data, and names nothing outside its folder."""

from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from crosslens.benchmarks.table.rules import RULES
from crosslens.core import Kind
from crosslens.core.errors import unknown
from crosslens.core.values import quote_value

FILE_NAME = "benchmark.toml"

KeyForm = Literal["letter", "text", "position from 0", "position from 1"]

Item = TypeVar("Item")


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _by_own_name(tags: object) -> object:
    return tags if isinstance(tags, dict) else {str(name): name for name in _as_list(tags)}


def _refuse_escape(path: str) -> str:
    as_windows = PureWindowsPath(path)  # which takes both kinds of slash
    if ".." in as_windows.parts or as_windows.anchor or path.startswith("~"):
        raise ValueError(
            f"{quote_value(path)} leads out of the data folder. Link to it from there."
        )
    return path


def _check_rule(name: str) -> str:
    if name not in RULES:
        raise ValueError(str(unknown("rule", name, RULES)))
    return name


OneOrMore = Annotated[list[Item], BeforeValidator(_as_list)]
InnerPath = Annotated[str, AfterValidator(_refuse_escape)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(gt=0)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Lookup(_Section):
    """A field whose value is looked up by another field's, here or in a second file."""

    by: str
    """The field whose value is looked up."""
    file: InnerPath | None = None
    """A JSON object, or rows that have both columns."""
    values: dict[str, Any] = {}
    """The table itself, in place of a `file`."""


class Layout(_Section):
    """Where the questions are, and which of their fields mean what.

    A field's source is its name, or a template such as `{dataset}/{scene_name}.mp4`. What is left
    out is inferred from the columns' names.
    """

    files: OneOrMore[InnerPath] = []
    """One or more patterns, such as `json/*.json`, for files in any format that `custom` reads."""
    split: str = ""
    """The name for `--set split=NAME`. `adapt` learns from the split called `train`."""
    count: Count | None = None
    """The published number of questions. You are told if the files hold another."""
    nesting: OneOrMore[str] = []
    """For JSON keyed by video, a name for the keys of each level, such as `["video", "aspect"]`.
    `"qa[]"` enters the list in the field `qa`."""
    line: str | None = None
    """For plain text, each line's form, such as `{video} {from} {to}##{sentence}`."""
    lookups: dict[str, Lookup] = {}
    """Further fields, by name. `lookups.answer` takes the keys from a second file."""
    needs: str | None = None
    """A field without which a row is left out."""
    blank: OneOrMore[str] = []
    """Texts that mean an empty cell, such as `N/A`."""
    ignore: OneOrMore[str] = []
    """Fields to leave out. `*` leaves out all that would become tags."""

    id: str | None = None
    """What tells the questions apart."""
    question: str | None = None
    """The question's text."""
    options: OneOrMore[str] = []
    """A field that holds a list, or a list of fields."""
    answer: OneOrMore[str] = []
    """The key, or two fields for an interval's start and end."""
    answer_is: KeyForm | None = None
    """How a key names its option: `letter`, `text`, `position from 0` or `position from 1`."""
    kind: OneOrMore[Kind] = []
    """The kind of answer, or a list of which the first that fits a row is taken."""
    tolerance: Positive = 2.0
    """The seconds that a `moment` may be off."""
    task: str | None = None
    """What divides the questions into scores."""
    group: str | None = None
    """What questions that are not independent have in common."""
    tags: Annotated[dict[str, str], BeforeValidator(_by_own_name)] = {}
    """Fields to keep as labels, or a table such as `{ length = "{minutes} min" }`."""

    videos: OneOrMore[InnerPath] = []
    """One path or a list. A field that holds a list gives one video for each item."""
    folders: OneOrMore[InnerPath] = [""]
    """Where videos are looked for, in order. By default that is `--data` itself."""
    names: str | None = None
    """The videos' labels, such as `View {number}` or `Video {letter}`."""
    images: OneOrMore[InnerPath] = []
    """Reference images, which are shown outside the frame budget."""
    start: str | None = None
    """Where the part to show starts."""
    end: str | None = None
    """Where the part to show ends."""
    fps: str | Positive | None = None
    """The rate of a video that is made of images."""
    subtitles: OneOrMore[InnerPath] = []
    """Each video's subtitle file."""
    subtitles_start: str | None = None
    """The time in the subtitles at which the video starts."""


class HubSource(_Section):
    """Where `fetch` gets the data."""

    repository: str | None = None
    """The data set on the Hugging Face Hub."""
    revision: str | None = None
    """The commit to read."""
    archives: OneOrMore[InnerPath] = []
    """Patterns for the zip or tar files that hold the media. With none, each file that a question
    shows is fetched."""
    by_hand: str = ""
    """What `fetch` cannot get, and how to obtain it."""


class Asking(_Section):
    """The defaults of a run, and how its frames and subtitles are laid out."""

    frames: Count | Literal["all"] = 32
    """The default of `--frames`, or `all`."""
    max_side: Annotated[int, Field(ge=0)] = 640
    """The default of `--max-side`."""
    max_pixels: Count | None = None
    """The default of `--max-pixels`."""
    fps: Positive | None = None
    """The default of `--fps`."""
    input: Literal["images", "video"] = "images"
    """The default of `--input`."""
    sampler: str = "uniform"
    """The default of `--sampler`."""
    frames_per: Literal["question", "video"] = "question"
    """Whether `frames` counts for each `question` or for each `video`."""
    spans: Literal["timed", "cut"] = "timed"
    """`timed` gives the frames of a span their times, and `cut` shows the span as a clip."""
    subtitles: Literal["all", "at frames", "interleaved"] = "all"
    """Which lines are shown: `all`, those `at frames` as in Video-MME, or `interleaved` as in
    LongVideoBench."""
    max_tokens: Count = 4096
    """The default of `--max-tokens`, with room for a model that reasons before it answers."""
    temperature: Annotated[float, Field(ge=0)] = 0.0
    """The default of `--temperature`."""


class Scoring(_Section):
    """The scores that are reported beside each task's."""

    main: str = "overall"
    """The main score. `overall` pools all questions."""
    rule: Annotated[str, AfterValidator(_check_rule)] | None = None
    """The authors' rule: `exact`, `first character`, `first capital`, `lmms-eval`, or another that
    `benchmarks/table/rules.py` names."""
    by: OneOrMore[str] = []
    """Tags whose values each get a score."""
    pooled: dict[str, list[str]] = {}
    """By name, one score over the questions of the listed tasks."""
    means: dict[str, list[str] | Literal["tasks"]] = {}
    """By name, the plain mean of the listed tasks and pooled scores, or of all `"tasks"`."""
    iou: list[Annotated[float, Field(gt=0, le=1)]] = []
    """Thresholds for recall. `[0.3, 0.5]` adds `R@0.3`, `R@0.5` and `mIoU`."""


class Declaration(_Section):
    """The top level of a `benchmark.toml`. Every key is optional."""

    format: Literal[1] = 1
    """The version of this format."""
    name: str = ""
    """What runs and leaderboards call it. By default it is made from the title."""
    title: str = ""
    """Its name in reports."""
    about: str = ""
    """A sentence on what it asks."""
    licence: str = ""
    """The terms of its data."""
    citation: str = ""
    """The paper to cite."""
    tasks: list[str] = []
    """All of its tasks, so that files which lack one count as a subset."""
    hub: HubSource | None = None
    """Where `fetch` gets the data."""
    questions: Layout = Layout()
    """Where the questions are, and what their fields mean."""
    layouts: list[Layout] = []
    """Other splits, or other forms of one. Each repeats `[questions]` with the keys that differ,
    and the first whose files exist is read."""
    protocol: Asking = Asking()
    """The defaults of a run."""
    prompt: dict[str, str | dict[str, str]] = {}
    """Your wording for any template of `benchmarks/table/prompts.toml`, such as `instruction.choice
    = "..."`."""
    scores: Scoring = Scoring()
    """The scores to report."""
    published: dict[str, Any] = {}
    """A `source`, and `rows` for reports, such as `{ model = "GPT-4o", scores = { overall = 41.5 },
    protocol = { frames = 16 } }`."""

    @model_validator(mode="before")
    @classmethod
    def _inherit_fields(cls, content: Any) -> Any:
        """A further layout states only how it differs from `questions`."""
        match content:
            case {"questions": dict(first), "layouts": list(others)}:
                whole = [first | other if isinstance(other, dict) else other for other in others]
                return content | {"layouts": whole}
        return content

    @model_validator(mode="after")
    def _refuse_times_in_cuts(self) -> "Declaration":
        kinds = {kind for layout in (self.questions, *self.layouts) for kind in layout.kind}
        if self.protocol.spans == "cut" and (not kinds or kinds & {"interval", "moment"}):
            raise ValueError('spans = "cut" needs a stated kind that asks for no time.')
        return self

    @property
    def splits(self) -> tuple[str, ...]:
        """The default comes first."""
        layouts = (self.questions, *self.layouts)
        return tuple(dict.fromkeys(layout.split for layout in layouts if layout.split))

    def find_layouts(self, split: str | None) -> list[Layout]:
        """Return the layouts of a split, or of the default one, in the order of trying."""
        wanted = self.questions.split if split is None else split
        return [layout for layout in (self.questions, *self.layouts) if layout.split == wanted]

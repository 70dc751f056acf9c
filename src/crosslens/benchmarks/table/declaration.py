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
    file: InnerPath | None = None
    values: dict[str, Any] = {}


class Layout(_Section):
    """Where the questions are, and which of their fields mean what.

    A field's source is its name, or a template such as `{dataset}/{scene_name}.mp4`. What is left
    out is inferred from the columns' names.
    """

    files: OneOrMore[InnerPath] = []
    split: str = ""
    count: Count | None = None
    nesting: OneOrMore[str] = []
    line: str | None = None
    lookups: dict[str, Lookup] = {}
    needs: str | None = None
    blank: OneOrMore[str] = []
    ignore: OneOrMore[str] = []

    id: str | None = None
    question: str | None = None
    options: OneOrMore[str] = []
    answer: OneOrMore[str] = []
    answer_is: KeyForm | None = None
    kind: OneOrMore[Kind] = []
    tolerance: Positive = 2.0
    task: str | None = None
    group: str | None = None
    tags: Annotated[dict[str, str], BeforeValidator(_by_own_name)] = {}

    videos: OneOrMore[InnerPath] = []
    folders: OneOrMore[InnerPath] = [""]
    names: str | None = None
    images: OneOrMore[InnerPath] = []
    start: str | None = None
    end: str | None = None
    fps: str | Positive | None = None
    subtitles: OneOrMore[InnerPath] = []
    subtitles_start: str | None = None


class HubSource(_Section):
    repository: str | None = None
    revision: str | None = None
    archives: OneOrMore[InnerPath] = []
    """Where the media is packed. With none, each file that a question shows is fetched."""
    by_hand: str = ""


class Asking(_Section):
    """The defaults of a run, and how its frames and subtitles are laid out."""

    frames: Count | Literal["all"] = 32
    max_side: Annotated[int, Field(ge=0)] = 640
    max_pixels: Count | None = None
    fps: Positive | None = None
    input: Literal["images", "video"] = "images"
    sampler: str = "uniform"
    frames_per: Literal["question", "video"] = "question"
    spans: Literal["timed", "cut"] = "timed"
    subtitles: Literal["all", "at frames", "interleaved"] = "all"
    max_tokens: Count = 4096
    """Room for a model that reasons before it answers."""
    temperature: Annotated[float, Field(ge=0)] = 0.0


class Scoring(_Section):
    main: str = "overall"
    rule: Annotated[str, AfterValidator(_check_rule)] | None = None
    by: OneOrMore[str] = []
    pooled: dict[str, list[str]] = {}
    means: dict[str, list[str] | Literal["tasks"]] = {}
    iou: list[Annotated[float, Field(gt=0, le=1)]] = []


class Declaration(_Section):
    format: Literal[1] = 1
    name: str = ""
    title: str = ""
    about: str = ""
    licence: str = ""
    citation: str = ""
    tasks: list[str] = []
    hub: HubSource | None = None
    questions: Layout = Layout()
    layouts: list[Layout] = []
    """Other splits, and other forms in which the questions are found."""
    protocol: Asking = Asking()
    prompt: dict[str, str | dict[str, str]] = {}
    scores: Scoring = Scoring()
    published: dict[str, Any] = {}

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

"""The few types that everything else shares.

files -load-> Question -plan-> Prompt -method-> Request(s) -gateway-> Reply -score-> Score
"""

from crosslens.core.content import (
    Clip,
    Footage,
    Frame,
    Grid,
    Part,
    Picture,
    Prompt,
    Render,
    Subtitle,
    Timeline,
)
from crosslens.core.errors import (
    CrosslensError,
    InputError,
    MediaError,
    QuestionError,
    StopError,
    TransientError,
)
from crosslens.core.messages import (
    Content,
    Generation,
    Image,
    Message,
    Reply,
    Request,
    Usage,
    VideoContent,
)
from crosslens.core.model import Connection, Embedder, Embedding, Model
from crosslens.core.protocol import Protocol, digest
from crosslens.core.question import Answer, Kind, Question, Span, Video, View
from crosslens.core.score import MAIN, Credit, Grade, Metric, Score, Status, Verdict
from crosslens.core.wording import Wording

__all__ = [
    "MAIN", "Answer", "Clip", "Connection", "Content", "Credit", "CrosslensError", "Embedder",
    "Embedding", "Footage", "Frame", "Generation", "Grade", "Grid", "Image", "InputError", "Kind",
    "MediaError", "Message", "Metric", "Model", "Part", "Picture", "Prompt", "Protocol", "Question",
    "QuestionError", "Render", "Reply", "Request", "Score", "Span", "Status", "StopError",
    "Subtitle", "Timeline", "TransientError", "Usage", "Verdict", "Video", "VideoContent", "View",
    "Wording", "digest",
]  # fmt: skip

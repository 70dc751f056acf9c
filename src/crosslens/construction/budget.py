"""The frames that a benchmark is built for, which its folder stores so that `run` uses them."""

from dataclasses import asdict, dataclass
from pathlib import Path

from crosslens.construction.graph import Camera
from crosslens.core import InputError, Render
from crosslens.core.disk import write_whole

PROTOCOL_FILE = "benchmark.toml"
PROTOCOL_MARK = b"# The questions were generated for"

_USUAL_SIZE = 1920, 1080
_USUAL_FPS = 10


@dataclass(frozen=True, slots=True)
class FrameBudget:
    frames: int = 128
    """They are shared evenly among a question's cameras."""
    max_side: int = 640

    def __post_init__(self) -> None:
        if self.frames < 1 or self.max_side < 1:
            raise InputError("--frames and --max-side must be at least 1.")

    def sent_height(self, camera: Camera) -> int:
        return Render(self.max_side).size(*picture_size(camera))[1]


def picture_size(camera: Camera) -> tuple[int, int]:
    return camera.size or _USUAL_SIZE


def frame_rate(camera: Camera) -> float:
    """A rate that is not known is taken to be low, which asks for longer events."""
    return camera.fps or _USUAL_FPS


def write_protocol(folder: Path, budget: FrameBudget) -> None:
    """Store the budget as the folder's defaults, and have a blind run keep the cameras' names."""
    import tomlkit

    blind = "The footage is not shown. It comes from these cameras: {names}.\n\n"
    content = tomlkit.dumps({"protocol": asdict(budget), "prompt": {"blind": blind}})
    comment = PROTOCOL_MARK + b" these frames. With fewer, some lose their evidence.\n\n"
    write_whole(folder / PROTOCOL_FILE, comment + content.encode())

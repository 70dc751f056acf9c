"""The moments that a question's key rests on, as its row lists them in `provenance.evidence`."""

from dataclasses import dataclass

LEGIBLE_PIXELS = 24
"""An actor has to be this tall in the image that is sent for a viewer to tell what it does."""
INSTANT_SECONDS = 1.5
"""An event with no duration has to be seen within this much of its time."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Moment:
    """Something that a viewer has to see. Its times are seconds on the clock that views share."""

    text: str
    camera: str
    """The view that shows it, or nothing if that is not known."""
    start: float
    end: float
    frames: int = 2
    """How many frames have to fall on it. A prediction's outcome is not shown, and has 0."""
    height: float | None = None
    """The least share of the picture's height that its actor fills meanwhile, if that is known."""
    event: str = ""
    entity: str = ""
    option: str = ""
    """The letter of the option that it makes true or false."""

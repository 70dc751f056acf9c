"""Static pages that open from disk. Every value that goes into a template is escaped."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from crosslens.core import Image

if TYPE_CHECKING:
    from jinja2 import Environment

ASSETS = Path(__file__).with_name("assets")


def render(template: str, /, **values: object) -> str:
    """A template of `assets/`. One that extends `base.html` gets the styles and sortable tables."""
    return _environment().get_template(template).render(values)


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64.decode()}"


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined
    from markupsafe import Markup

    environment = Environment(
        loader=FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    # Unlike `include`, this does not read a style sheet or script as a template.
    environment.globals["inline"] = lambda name: Markup((ASSETS / name).read_text("utf-8"))
    return environment

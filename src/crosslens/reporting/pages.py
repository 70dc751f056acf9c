"""Static pages that open from disk. Every value that goes into a template is escaped."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crosslens.core import Image
from crosslens.core.charts import PLOT_HEIGHT, draw_marker, draw_plot

if TYPE_CHECKING:
    from jinja2 import Environment

ASSETS = Path(__file__).with_name("assets")


def render(template: str, /, **values: object) -> str:
    """Fill a template of `assets/`. One that extends `base.html` gets styles and sorting."""
    return _environment().get_template(template).render(values)


def load_macros(template: str) -> Any:
    """Return a template's macros, to be called from Python."""
    return _environment().get_template(template).module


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
    environment.globals["draw_plot"] = lambda chart: Markup(draw_plot(chart))
    environment.globals["draw_marker"] = lambda *series: Markup(draw_marker(*series))
    environment.globals["plot_height"] = PLOT_HEIGHT
    return environment

"""Fill a template from `templates/`. Every value is escaped, and a page needs no other file."""

import base64
import io
from functools import cache
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from disent import __version__
from disent.utils.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render(template: str, /, **values: Any) -> str:
    """A template extends "base.html" and fills the block `content`; `title` is required."""
    return _environment().get_template(template).render(version=__version__, **values)


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("disent.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value, keep="\n") if type(value) is str else value,
    )


def embed(picture: "Figure | bytes", media_type: str = "image/png") -> str:
    """A `src` for an <img>, from a matplotlib figure or a picture file's bytes.

    In a figure, give users' text `parse_math=False`, or a dollar sign starts a formula.
    """
    if not isinstance(picture, bytes):
        buffer = io.BytesIO()
        picture.savefig(buffer, format="png", dpi=130)
        picture = buffer.getvalue()
    return f"data:{media_type};base64,{base64.b64encode(picture).decode()}"

"""The Jinja environment of the page and of notebook displays."""

import base64
import json
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2

from interplay.report.catalog import read_caption

MAX_TABLE_ROWS = 500
MEDIA_TYPES = {".png": "image/png", ".tsv": "text/tab-separated-values", ".tex": "application/x-tex"}


def render_template(name: str, **context: Any) -> str:
    """Render templates/`name`. Every value is escaped, and an undefined name is an error."""
    return _build_environment().get_template(name).render(context)


@cache
def _build_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("interplay.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    format_json = partial(json.dumps, indent=2, ensure_ascii=False)
    environment.filters.update(encode_data_url=_encode_data_url, format_value=format, format_json=format_json)
    environment.globals.update(read_caption=read_caption, max_table_rows=MAX_TABLE_ROWS, zip=zip)
    return environment


def _encode_data_url(path: Path) -> str:
    return f"data:{MEDIA_TYPES[path.suffix]};base64,{base64.b64encode(path.read_bytes()).decode()}"

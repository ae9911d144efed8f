"""The template environment. Every value is escaped, and loses the characters that could reorder a line."""

import functools
import json
import shlex
import time
from pathlib import Path

import jinja2
from markupsafe import Markup

from gpudoctor import __version__
from gpudoctor.diagnosis.kernel_names import short_names
from gpudoctor.diagnosis.kernel_summaries import savings, summarize
from gpudoctor.jobs.formats.text import (
    duration,
    facts,
    host_place,
    kernel_time,
    place,
    split_command,
)
from gpudoctor.jobs.pages import fault_maps, profile_charts, timeline_charts
from gpudoctor.jobs.pages.highlighting import highlight
from gpudoctor.jobs.timeline import CAUSES
from gpudoctor.text import percent_of, plural, printable

_DIRECTORY = Path(__file__).parent


@functools.cache
def environment(*more_templates: Path) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*more_templates, _DIRECTORY / "templates"]),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(
        command=shlex.join,
        duration=duration,
        kernel_time=kernel_time,
        json=functools.partial(json.dumps, ensure_ascii=False),
        number="{:,}".format,
        percent="{:.2f}%".format,
        plural=plural,
        point=lambda point: f"({', '.join(map(str, point))})",
        utc=lambda moment: time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(moment)),
    )
    templates.globals.update(
        version=__version__,
        facts=facts,
        place=place,
        split_command=split_command,
        highlight=highlight,
        fault_maps=fault_maps,
        profile_charts=profile_charts,
        timeline_charts=timeline_charts,
        summarize=summarize,
        savings=savings,
        short_names=short_names,
        host_place=host_place,
        percent_of=percent_of,
        CAUSES=CAUSES,
    )
    return templates


def style_sheet() -> str:
    return "".join((_DIRECTORY / "static" / name).read_text("utf-8") for name in ("base.css", "job.css"))


def _shown(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return "" if value is None else value

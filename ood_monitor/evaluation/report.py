"""A result as `metrics.json` and one self-contained `report.html`."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel

from ood_monitor.files import staged

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Table:
    """Cells are text, formatted by whoever knows what the numbers mean."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Thumbnail:
    jpeg: bytes
    caption: str


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    table: Table | None = None
    figure: "Figure | None" = None
    points: Sequence[str] = ()
    thumbnails: Sequence[Thumbnail] = ()
    code: str = ""
    part: str = ""
    """Sections in a row that share it stand under it as their heading."""


@dataclass(frozen=True)
class Report:
    title: str
    summary: str
    sections: Sequence[Section]
    metrics: BaseModel


def write_report(report: Report, folder: Path) -> None:
    """Create `folder` with both files in it, or nothing."""
    pages = Environment(
        loader=PackageLoader("ood_monitor.evaluation"), autoescape=True, undefined=StrictUndefined
    )
    pages.filters["data_uri"] = _data_uri
    page = pages.get_template("report.html.jinja").render(report=report)
    with staged(folder) as draft:
        draft.mkdir()
        (draft / "metrics.json").write_text(report.metrics.model_dump_json(indent=2), "utf-8")
        (draft / "report.html").write_text(page, "utf-8", "replace")


def _data_uri(picture: "Figure | Thumbnail") -> str:
    if isinstance(picture, Thumbnail):
        return "data:image/jpeg;base64," + base64.b64encode(picture.jpeg).decode()
    image = io.BytesIO()
    picture.savefig(image, format="png", dpi=130, bbox_inches="tight", metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()

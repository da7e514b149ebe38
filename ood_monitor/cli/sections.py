"""A report's sections, for the terminal."""

from collections.abc import Iterable
from pathlib import Path

from rich import box
from rich.table import Column, Table

from ood_monitor.cli.console import console
from ood_monitor.evaluation.report import Report, Section, write_report


def print_sections(sections: Iterable[Section]) -> None:
    """Their words and tables. Figures and pictures are for the page alone."""
    for section in sections:
        console.print(f"\n{section.title}", style="bold")
        if section.text:
            console.print(section.text)
        if section.table:
            first, *others = section.table.header
            table = Table(
                Column(first, overflow="fold"),
                *(Column(title, justify="right", overflow="fold") for title in others),
                box=box.SIMPLE_HEAD,
                show_edge=False,
                pad_edge=False,
                collapse_padding=True,
            )
            for row in section.table.rows:
                table.add_row(*row)
            console.print(table)
        if section.points:
            points = Table.grid(padding=(0, 1))
            for point in section.points:
                points.add_row("-", point)
            console.print(points)
        if section.code:
            console.print(section.code, soft_wrap=True)


def deliver(report: Report, folder: Path, shown: Iterable[Section] | None = None) -> None:
    """Write the report, and print these sections of it, or else all that have a table."""
    write_report(report, folder)
    console.print(f"\n{report.summary}")
    print_sections((s for s in report.sections if s.table) if shown is None else shown)
    console.print(f"\nWrote {folder / 'report.html'} and metrics.json beside it.", soft_wrap=True)

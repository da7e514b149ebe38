"""`ood-monitor benchmark NAME`: the commands behind the figures in the docs."""

from typing import Annotated

import typer

from ood_monitor.cli import options
from ood_monitor.cli.console import progress
from ood_monitor.files import require_free

app = typer.Typer(help="Measure the product, and write a report.", no_args_is_help=True)


@app.command()
def coverage(
    output: options.NewFolder,
    fleets: Annotated[int, typer.Option(min=1, help="Simulated fleets per setting.")] = 2000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """How often certificates are wrong, and how tight they are, on simulated fleets."""
    from ood_monitor.cli.sections import deliver
    from ood_monitor.evaluation.coverage import EXPERIMENTS, run_coverage
    from ood_monitor.evaluation.coverage_report import coverage_report

    require_free(output, overwrite=False)
    with progress("Simulating fleets", fleets * EXPERIMENTS) as advance:
        result = run_coverage(fleets, seed, advance)
    deliver(coverage_report(result), output)

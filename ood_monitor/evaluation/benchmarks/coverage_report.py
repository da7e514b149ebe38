"""The coverage benchmark as a report."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ood_monitor.evaluation.benchmarks.coverage import CoverageResult, CoverageRow
from ood_monitor.evaluation.report import Report, Section, Table
from ood_monitor.words import percent, setting


def coverage_report(result: CoverageResult) -> Report:
    return Report(
        "How often the certificate is wrong",
        f"Simulated data: {result.fleets:,} fleets a row, from seed {result.seed}. A bound fails "
        f"when it lies under the truth. It may do so {setting(result.delta)} of the time, or "
        f"{percent(result.tolerated_failure_rate)} with the simulation's own error.",
        [
            Section(
                "The default certificate",
                "Grouping, split, threshold and bound, as calibration runs them.",
                _table(result.settings),
                _failures(result),
            ),
            Section("With a certified target", table=_table(result.targets)),
            Section(
                "Alarm claims on a rig of two sensors",
                table=Table(
                    ("Claim", "Fails"),
                    [(r.setting, percent(r.failure_rate)) for r in result.alarms],
                ),
            ),
            Section(
                "Tightness",
                f"At a true flagged share of {setting(result.alpha)}. On independent frames the "
                f"margin is {result.frame_margin_ratio:.1f} times smaller than the paper's.",
                _table(result.tightness),
            ),
        ],
        result,
    )


def _table(rows: Sequence[CoverageRow]) -> Table:
    return Table(
        ("Fleet", "Fails", "Paper's fails", "Truth", "Bound", "Paper's bound", "Refused"),
        [
            (
                row.setting,
                *map(percent, (row.failure_rate, row.paper_failure_rate)),
                *map(percent, (row.mean_truth, row.mean_bound, row.mean_paper_bound)),
                f"{row.refused:,}",
            )
            for row in rows
        ],
    )


def _failures(result: CoverageResult) -> Figure:
    figure = Figure((8, 4.2), layout="constrained")
    axes = figure.subplots()
    rows = result.settings[::-1]
    names = [row.setting for row in rows]
    axes.plot(
        [row.paper_failure_rate or 0 for row in rows], names, "s", color="C1", label="the paper's"
    )
    axes.plot([row.failure_rate for row in rows], names, "o", color="C0", label="by drive")
    axes.axvline(result.delta, color="black", linestyle="--", linewidth=1, label="promised")
    axes.set_xlabel("Fleets whose bound is under the truth")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y", alpha=0.3)
    axes.legend()
    return figure

"""An audit as sections of a report."""

from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING

from ood_monitor.evaluation.audit.recommendation import SIGNIFICANCE, p_text, worst_shift
from ood_monitor.evaluation.audit.result import Audit, Candidate
from ood_monitor.evaluation.report import Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LEADERS = 5
_TESTS = {
    "delong": "DeLong's test, with Holm's correction",
    "bootstrap": "a paired bootstrap over drives, with the max-T correction",
}
_INK, _GREY, _GREEN = "#1c2430", "#9aa4b1", "#0b7a55"


def audit_sections(sensor: str, audit: Audit, alike: Sequence[str] = ()) -> list[Section]:
    """`alike` are the other sensors that this one's section of the configuration governs."""
    shown = _shown(audit)
    table = Table(
        ("Fusion", "Mean AUROC", "Over best single", "Over deployed", "Worst shift"),
        [_row(audit, candidate) for candidate in shown],
    )
    advice = audit.recommendation
    text = advice.text
    if advice.yaml:
        if alike:
            text += f" It would also change {', '.join(alike)}, so read their audits first."
        text += "\n\nMerge this into the file given to calibrate --config:"
    return [
        Section(f"Fusion audit: {sensor}", _summary(audit), table, _figure(audit, shown)),
        Section(f"Fusion recommendation: {sensor}", text, code=advice.yaml or ""),
    ]


def _shown(audit: Audit) -> list[Candidate]:
    """The leading mixes, the best of each trained kind, and those that the text names."""
    mixes = [candidate for candidate in audit.candidates if candidate.family == "mix"]
    best = {c.family: c.name for c in reversed(audit.candidates)}
    names = {audit.deployed.name, audit.recommendation.candidate, *best.values()}
    names.update(mix.name for mix in mixes[:_LEADERS])
    return [candidate for candidate in audit.candidates if candidate.name in names]


def _summary(audit: Audit) -> str:
    single = audit.best_single
    lines = [
        f"The best single score is {single.name}, with a mean AUROC of {single.mean.auroc:.3f}."
    ]
    fused = [candidate for candidate in audit.candidates if candidate.family != "single"]
    tests = [c.mean.p_best_single for c in fused if c.mean.p_best_single is not None]
    if tests:
        winners = sum(p <= SIGNIFICANCE for p in tests)
        lines[0] += (
            f" Of {len(fused)} fusions tried, {winners or 'none'} beat every single score "
            f"significantly. The p-values are one-sided and come from {_TESTS[audit.test]} for the "
            "number tried."
        )
    if any(candidate.family != "mix" for candidate in fused):
        lines[0] += " Dirichlet-weighted, gated and learned fusion are scored on held-out data."
    return "\n".join([*lines, *audit.notes])


def _label(audit: Audit, candidate: Candidate) -> str:
    marks = {audit.recommendation.candidate: " [recommended]", audit.deployed.name: " [deployed]"}
    return candidate.name + marks.get(candidate.name, "" if candidate.setting else " [audit only]")


def _row(audit: Audit, candidate: Candidate) -> list[str]:
    mean = candidate.mean
    gain, shift = worst_shift(candidate)
    over_single = _gain_text(mean.over_best_single, mean.p_best_single)
    over_deployed = [_gain_text(mean.over_deployed.value, mean.p_deployed), f"{gain:+.3f} {shift}"]
    return [
        _label(audit, candidate),
        f"{mean.auroc:.3f}",
        "–" if candidate.name == audit.best_single.name else over_single,
        *(["–", "–"] if candidate.name == audit.deployed.name else over_deployed),
    ]


def _gain_text(gain: float, p: float | None) -> str:
    return f"{gain:+.3f}" + (f" ({p_text(p)})" if gain > 0 and p is not None else "")


def _figure(audit: Audit, shown: Sequence[Candidate]) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8.5, 1.3 + 0.36 * len(shown)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color=_GREY, linewidth=1)
    for row, candidate in enumerate(shown):
        colour = _GREEN if candidate.name == audit.recommendation.candidate else _INK
        gains = [standing.over_deployed.value for standing in candidate.shifts.values()]
        (ticks,) = axes.plot(gains, [row] * len(gains), "|", color=_GREY, markersize=12, mew=1.5)
        mean = candidate.mean.over_deployed
        if mean.low is not None and mean.high is not None:
            axes.plot([mean.low, mean.high], [row, row], color=colour, linewidth=2)
        (dot,) = axes.plot(mean.value, row, "o", color=colour)
    labels = [fill(_label(audit, c), 52, max_lines=2, placeholder=" …") for c in shown]
    axes.set_yticks(range(len(shown)), labels, fontsize=9, parse_math=False)
    axes.set_ylim(len(shown) - 0.5, -0.5)
    axes.set_xlabel("AUROC gained over the deployed fusion")
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    tested = audit.deployed.mean.p_deployed is not None
    key = "Mean, with its 95% interval (uncorrected)" if tested else "Mean"
    figure.legend(
        [dot, ticks], [key, "One shift"], loc="outside upper right", ncols=2, frameon=False
    )
    return figure

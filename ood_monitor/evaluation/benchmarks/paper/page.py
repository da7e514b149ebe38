"""A benchmark's results as a report, with the paper's figure beside each of ours."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ood_monitor.evaluation.benchmarks.paper.facts import MARGINS, TITLE
from ood_monitor.evaluation.benchmarks.paper.results import Bound, Cell, Comparison, Results, Run
from ood_monitor.evaluation.report import Report, Section, Table
from ood_monitor.stats.bootstrap import Interval
from ood_monitor.words import at_most, counted, percent, setting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NAMES = {"cifar": "CIFAR-10", "pug": "PUG: Animals", "nuscenes": "nuScenes"}
_CHARTED = ("methods", "mixes")


def build_report(results: Results) -> Report:
    name, first = _NAMES[results.benchmark], results.runs[0]
    summary = f"The experiments of “{TITLE}”, rerun. {results.data}"
    if not results.full_data_set:
        summary = (
            f"NOT THE FULL DATA SET. These figures describe the files that were given, and are "
            f"not results on the {name} benchmark. The paper's stand beside them for reference.\n"
            f"{summary}"
        )
    sections = [
        _headline(results),
        *_choice(first),
        _certificates(results),
        *(_comparison(results, key) for key in first.comparisons if key != "headline"),
        _setup(results),
    ]
    whole = "" if results.full_data_set else " (not the full data set)"
    return Report(f"The paper's {name} experiments{whole}", summary, sections, results)


def _headline(results: Results) -> Section:
    several, rows, points = len(results.runs) > 1, [], []
    for run in results.runs:
        seed, scores = f"Seed {run.seed}: " if several else "", run.comparisons["headline"].scores
        for name, cells in scores.items():
            for index, (shift, cell) in enumerate(cells.items()):
                ours = cell.ours
                figures = _with_ends(ours.auroc), _cited(cell), percent(ours.fpr95.value)
                rows.append(["" if index else seed + name, shift, *figures, _share(ours.caught)])
        points += [
            f"{seed}The first score gains {gain.difference:+.4f} on {shift} (one-sided DeLong, "
            f"{'p < 1e-9' if gain.p_value < 1e-9 else f'p = {gain.p_value:.2g}'})."
            for shift, gain in run.gains.items()
        ]
    text = (
        f"{results.runs[0].comparisons['headline'].note} Brackets hold a 95% bootstrap interval. "
        "FPR95 is the share of nominal data flagged when 95% of the shifted is. Caught is the "
        f"share above the threshold that calibration set for α = {setting(results.alpha)}."
    )
    header = ["Score", "Shift", "AUROC", "Paper", "FPR95", "Caught"]
    return Section("Headline", text, Table(header, rows), points=points)


def _choice(run: Run) -> Iterator[Section]:
    if run.choice:
        text = (
            f"The best of {run.choice.tried} candidates with seed {run.seed}. Each class in turn "
            "is withheld from fitting, and must be told from the others in the selection part. "
            "No calibration or test image takes part. The set-up explains the names."
        )
        rows = [[name, f"{auroc:.4f}"] for name, auroc in run.choice.ranking.items()]
        yield Section("How the headline was chosen", text, Table(["Score", "Mean AUROC"], rows))


def _certificates(results: Results) -> Section:
    several = len(results.runs) > 1
    rows = [
        _bound_row(f"Seed {run.seed}: " if several else "", bound)
        for run in results.runs
        for bound in run.bounds
    ]
    if cited := MARGINS.get(results.benchmark):
        margins = f"{cited.margin:.2%}", f"{cited.joint_margin:.2%}"
        rows.append([f"Paper, {cited.place}: {cited.counted}", "–", "–", *margins])
    text = (
        f"At {setting(1 - results.delta)} confidence, the headline flags no more than the bound's "
        "share of new nominal data like the test part, which neither fitting nor the threshold "
        "has seen. The paper adds Hoeffding's margin to the flagged share, and a wider one for "
        "a joint claim over its shifts."
    )
    header = ["Counting", "Flagged", "Bound", "Hoeffding margin", "Joint margin"]
    return Section("Certificate", text, Table(header, rows))


def _bound_row(seed: str, bound: Bound) -> list[str]:
    method = "not independent" if bound.bound is None else bound.method
    return [
        f"{seed}{counted(bound.units, bound.unit)} ({method})",
        percent(bound.empirical),
        at_most(bound.bound),
        f"{bound.hoeffding_margin:.2%}",
        f"{bound.joint_hoeffding_margin:.2%}",
    ]


def _comparison(results: Results, key: str) -> Section:
    runs = [run.comparisons[key] for run in results.runs if key in run.comparisons]
    first = runs[0]
    shifts = list(next(iter(first.scores.values())))
    cells = [cell for row in first.scores.values() for cell in row.values()]
    places = sorted({cell.paper_place for cell in cells if cell.paper_place})
    rows = []
    for name, row in first.scores.items():
        texts = [name]
        for shift in shifts:
            found = _over_runs(runs, name, shift)
            ours = _spread([cell.ours.auroc.value for cell in found], ".4f")
            texts.append(f"{ours} ({_cited(row[shift])})" if places else ours)
        alarms = [cell.ours.false_alarms for cell in _over_runs(runs, name, shifts[0])]
        rows.append([*texts, _spread([share.value for share in alarms if share], ".1%")])
    what = "AUROC" if len(runs) == 1 else f"Mean AUROC ± its deviation over {len(runs)} seeds"
    source = f", and in brackets the paper's ({', '.join(places)})" if places else ""
    return Section(
        first.title,
        f"{what}{source}. {first.note}",
        Table(["Score", *shifts, "False alarms"], rows),
        _chart(first, shifts, results.runs[0].seed) if key in _CHARTED and places else None,
    )


def _over_runs(runs: Sequence[Comparison], name: str, shift: str) -> list[Cell]:
    """A rare class may be absent from one seed's test part."""
    return [run.scores[name][shift] for run in runs if shift in run.scores[name]]


def _setup(results: Results) -> Section:
    first = results.runs[0]
    sizes = ", ".join(f"{part} {size:,}" for part, size in first.sizes.items())
    points = [
        *results.setup,
        f"Sizes with seed {first.seed}: {sizes}.",
        f"False alarms are counted on the test part, with α = {setting(results.alpha)}.",
    ]
    if accuracies := [run.accuracy for run in results.runs if run.accuracy is not None]:
        points.append(f"The classifier's accuracy there is {_spread(accuracies, '.1%')}.")
    return Section("Set-up", points=points)


def _chart(comparison: Comparison, shifts: Sequence[str], seed: int) -> "Figure":
    from matplotlib.figure import Figure

    names = list(comparison.scores)
    figure = Figure((9, 1.2 + 0.27 * len(names)), layout="constrained")
    (panels,) = figure.subplots(1, len(shifts), sharex=True, sharey=True, squeeze=False)
    for axes, shift in zip(panels, shifts, strict=True):
        cells = [comparison.scores[name][shift] for name in names]
        ours = [cell.ours.auroc for cell in cells]
        low, high = np.array([(each.low, each.high) for each in ours], float).T
        axes.hlines(names, low, high, color="#1f5fa8")
        values = [each.value for each in ours]
        axes.plot(values, names, "o", color="#1f5fa8", label=f"Ours, seed {seed}")
        paper = np.array([cell.paper_auroc for cell in cells], float)
        axes.plot(paper, names, "D", color="#c2571a", fillstyle="none", label="Paper")
        axes.set(title=shift, xlabel="AUROC")
        axes.grid(color="#e6e9ee")
        axes.set_axisbelow(True)
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def _spread(values: Sequence[float], style: str) -> str:
    mean = f"{np.mean(values):{style}}"
    return mean if len(values) == 1 else f"{mean} ± {np.std(values, ddof=1):{style}}"


def _with_ends(interval: Interval) -> str:
    ends = "" if interval.low is None else f" [{interval.low:.3f}, {interval.high:.3f}]"
    return f"{interval.value:.4f}{ends}"


def _cited(cell: Cell) -> str:
    return "–" if cell.paper_auroc is None else f"{cell.paper_auroc:.4f}"


def _share(interval: Interval | None) -> str:
    return percent(interval.value if interval else None)

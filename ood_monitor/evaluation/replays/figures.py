"""The plots of an evaluation."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from ood_monitor.evaluation.replays.evaluate import SensorReplays
from ood_monitor.evaluation.replays.metrics import SensorResult
from ood_monitor.evaluation.replays.runs import MAPPED_FRAMES, Condition, Run
from ood_monitor.faults.fault import SEVERITIES
from ood_monitor.schema import Floats

WIDTH_IN = 9.0
NOMINAL_COLOUR = "#55606e"
ALARM_COLOUR = "#f6c9c4"
MOST_TIMELINES = 24
MOST_TIMELINE_POINTS = 2000
PANELS_ACROSS = 3
KEPT_AT_EACH_END = 16

Group = tuple[str, Sequence[Condition]]


def short_of_ends(value: float, step: float) -> float:
    """Rounding to `step` must not turn nearly all into all, or a few into none."""
    return min(max(value, step), 1 - step) if 0 < value < 1 else value


def shifted_groups(sensor: SensorReplays) -> list[Group]:
    """Each shift, then the injected faults pooled by severity."""
    groups: list[Group] = [(each.name, [each]) for each in sensor.shifts]
    for severity in SEVERITIES:
        if faults := [c for c in sensor.faults if c.fault and c.fault.severity == severity]:
            groups.append(
                (faults[0].name if len(faults) == 1 else f"faults, severity {severity}", faults)
            )
    return groups


def roc_curves(sensor: SensorReplays, detectors: Sequence[str], threshold: float) -> Figure:
    from sklearn.metrics import roc_curve

    groups = shifted_groups(sensor)
    figure, panels = _panels(len(groups), height_in=2.9)
    nominal = sensor.nominal.scores
    for axes, (name, conditions) in zip(panels, groups, strict=True):
        shifted = _scores(conditions)
        truth = np.repeat([0, 1], [len(nominal), len(shifted)])
        both = np.nan_to_num(np.concatenate([nominal, shifted]))
        for column, label in enumerate(["fused", *detectors]):
            false, true, _ = roc_curve(truth, both[:, column])
            style = {"linewidth": 1} if column else {"linewidth": 2, "color": "black", "zorder": 3}
            axes.plot(false, true, label=label, **style)
        deployed = [np.mean(side[:, 0] > threshold) for side in (nominal, shifted)]
        axes.plot(*deployed, "o", color="C3", zorder=4, label="deployed threshold")
        axes.set(xlabel="Nominal frames flagged", ylabel="Shifted frames flagged")
        axes.set_title(_plain(name), fontsize=10)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper left", ncols=6, frameon=False
    )
    return figure


def distributions(sensor: SensorReplays, threshold: float) -> Figure:
    groups: list[Group] = [("nominal", [sensor.nominal]), *shifted_groups(sensor)]
    figure = Figure((WIDTH_IN, 0.9 + 0.5 * len(groups)), layout="constrained")
    axes = figure.subplots()
    scores = [_finite(_scores(conditions)[:, 0]) for _, conditions in groups]
    # Faults score far beyond the nominal range, which would otherwise shrink to one bar.
    edges = np.sinh(np.histogram_bin_edges(np.arcsinh(np.concatenate([*scores, [threshold]])), 90))
    for row, values in enumerate(scores):
        counts, _ = np.histogram(values.clip(edges[0], edges[-1]), edges)
        heights = 0.85 * counts / max(counts.max(), 1)
        axes.stairs(heights - row, edges, baseline=-row, fill=True, color=_colour(row))
    axes.set_yticks(-np.arange(len(groups)) + 0.3, [_plain(name) for name, _ in groups])
    axes.set_xscale("asinh", linear_width=1)
    margins = np.arcsinh(edges[[0, -1]]) + np.array([-0.1, 0.1])
    axes.set(xlim=np.sinh(margins), ylim=(0.8 - len(groups), 1))
    _plain_ticks(axes.xaxis)
    axes.set_xlabel("Fused score. The dashed line is the threshold")
    axes.axvline(threshold, color="black", linestyle="--", linewidth=1)
    return figure


def shown_runs(sensor: SensorReplays) -> list[Run]:
    """Where there are too many, the nominal drives that score highest and the shifted lowest."""
    conditions = [sensor.nominal, *sensor.shifts]
    each = max(MOST_TIMELINES // len(conditions), 1)
    runs = []
    for condition in conditions:
        sign = -1 if condition.is_nominal else 1
        runs += sorted(condition.runs, key=lambda run: sign * np.median(run.scores[:, 0]))[:each]
    return runs


def timelines(runs: Sequence[Run], threshold: float) -> Figure:
    figure, panels = _panels(len(runs), height_in=1.7)
    for axes, run in zip(panels, runs, strict=True):
        # The highest score of each stretch, so that no excursion is thinned away.
        starts = np.arange(0, len(run.times_s), -(-len(run.times_s) // MOST_TIMELINE_POINTS))
        times, scores = np.array(run.times_s)[starts], np.maximum.reduceat(run.scores[:, 0], starts)
        alarms, invalid = np.maximum.reduceat(run.alarms, starts), np.isinf(scores)
        full_height = axes.get_xaxis_transform()
        axes.fill_between(
            times, 0, 1, where=alarms.tolist(), color=ALARM_COLOUR, transform=full_height
        )
        colour = NOMINAL_COLOUR if run.condition.is_nominal else "C0"
        axes.plot(times, np.where(invalid, np.nan, scores), color=colour, linewidth=1)
        axes.plot(
            times[invalid], np.full(invalid.sum(), 0.94), "x", color="C3", transform=full_height
        )
        axes.axhline(threshold, color="black", linestyle="--", linewidth=1)
        axes.set_title(_plain(f"{run.condition.name}: {run.name}"), fontsize=9)
        axes.tick_params(labelsize=8)
    figure.supxlabel("Seconds", fontsize=10)
    figure.supylabel("Fused score", fontsize=10)
    key = [
        Line2D([], [], color="black", linestyle="--", linewidth=1, label="threshold"),
        Patch(color=ALARM_COLOUR, label="alarm"),
        Line2D([], [], color="C3", marker="x", linestyle="", label="invalid frame"),
    ]
    figure.legend(handles=key, loc="outside upper left", ncols=3, frameon=False)
    return figure


def fault_grid(sensor: SensorReplays, result: SensorResult) -> Figure:
    kinds = list(dict.fromkeys(c.fault.name for c in sensor.faults if c.fault))
    caught = np.full((len(SEVERITIES), len(kinds)), np.nan)
    for condition in sensor.faults:
        if condition.fault and (share := result.faults[condition.name].fused.caught):
            caught[condition.fault.severity - 1, kinds.index(condition.fault.name)] = share.value
    figure = Figure((min(WIDTH_IN, 1.6 + 0.8 * len(kinds)), 2.5), layout="constrained")
    axes = figure.subplots()
    axes.imshow(caught, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate(caught):
        if not np.isnan(value):
            colour = "white" if value > 0.55 else "black"
            text = f"{short_of_ends(value, 0.01):.0%}"
            axes.text(column, row, text, ha="center", va="center", color=colour, size=9)
    axes.set_xticks(range(len(kinds)), kinds, rotation=35, ha="right")
    axes.set_yticks(range(len(SEVERITIES)), [f"severity {each}" for each in SEVERITIES])
    return figure


def feature_map(sensor: SensorReplays) -> Figure | None:
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import scale

    groups: list[Group] = [("nominal", [sensor.nominal]), *shifted_groups(sensor)]
    samples = [_sampled_features(conditions) for _, conditions in groups]
    rows = [row for sample in samples for row in sample]
    if len(rows) < 3 or len(rows[0]) < 2:
        return None
    points = PCA(2, random_state=0).fit_transform(scale(np.array(rows, np.float64)))
    figure = Figure((WIDTH_IN, 4.4), layout="constrained")
    axes = figure.subplots()
    pieces = np.split(points, np.cumsum(list(map(len, samples)))[:-1])
    dots = [
        axes.scatter(
            piece[:, 0],
            piece[:, 1],
            s=12,
            color=_colour(index),
            alpha=0.7,
            linewidths=0,
            zorder=2 if index else 3,
        )
        for index, piece in enumerate(pieces)
    ]
    axes.set(xlabel="First principal component", ylabel="Second", xticks=[], yticks=[])
    figure.legend(
        dots, [_plain(name) for name, _ in groups], loc="outside right upper", frameon=False
    )
    return figure


def _sampled_features(conditions: Sequence[Condition]) -> list[Floats]:
    each = -(-MAPPED_FRAMES // len(conditions))
    return [row for condition in conditions for _, row in condition.mapped.ranked()[:each]]


def _panels(count: int, height_in: float) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(count, PANELS_ACROSS)
    rows = -(-count // columns)
    size = (WIDTH_IN * max(columns, 2) / PANELS_ACROSS, 0.5 + height_in * rows)
    figure = Figure(size, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _plain_ticks(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    steps = np.outer(10.0 ** np.arange(8), [1, 3]).ravel()
    ticks = [tick for tick in (*-steps[::-1], 0, *steps) if low <= tick <= high]
    axis.set_ticks(ticks, [f"{tick:,.0f}" for tick in ticks])
    axis.set_ticks([], minor=True)


def _scores(conditions: Sequence[Condition]) -> Floats:
    return np.concatenate([condition.scores for condition in conditions])


def _finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]


def _colour(index: int) -> str:
    return f"C{index - 1}" if index else NOMINAL_COLOUR


def _plain(name: str) -> str:
    """A long name would leave no room for the plot, and `$…$` would be read as mathematics."""
    if len(name) > 2 * KEPT_AT_EACH_END + 1:
        name = f"{name[:KEPT_AT_EACH_END]}…{name[-KEPT_AT_EACH_END:]}"
    return name.replace("$", r"\$")

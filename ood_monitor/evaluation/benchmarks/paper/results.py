"""What a benchmark writes to `metrics.json`."""

from pydantic import Field

from ood_monitor.evaluation.benchmarks.paper.facts import Benchmark
from ood_monitor.schema import Schema
from ood_monitor.stats.bootstrap import Separation


class Cell(Schema):
    ours: Separation
    paper_auroc: float | None
    paper_place: str | None


class Comparison(Schema):
    title: str
    note: str
    scores: dict[str, dict[str, Cell]]
    """By score, then by shift."""


class Gain(Schema):
    """The headline's AUROC on one shift, less the baseline's."""

    difference: float
    p_value: float
    """DeLong's, one-sided."""


class Bound(Schema):
    """On the share of nominal data that the headline flags at its conformal threshold."""

    unit: str
    units: int
    empirical: float
    bound: float | None
    """None where the units are not independent."""
    method: str
    hoeffding_margin: float
    joint_hoeffding_margin: float


class Choice(Schema):
    """How the headline was picked."""

    tried: int
    ranking: dict[str, float]
    """The best candidates' mean AUROC on withheld classes, the chosen one first."""


class Run(Schema):
    seed: int
    sizes: dict[str, int]
    accuracy: float | None = None
    """The classifier's, on the nominal test part."""
    headline: str
    choice: Choice | None = None
    comparisons: dict[str, Comparison]
    """The one named `headline` holds the headline, and last its baseline."""
    gains: dict[str, Gain] = Field(default_factory=dict)
    """By shift. Empty where rows are not independent."""
    bounds: list[Bound]


class Results(Schema):
    benchmark: Benchmark
    full_data_set: bool
    data: str
    """What was found, beside what the published data set holds."""
    setup: list[str]
    alpha: float
    delta: float
    runs: list[Run]

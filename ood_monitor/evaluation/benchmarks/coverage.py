"""How often certificates fail, and how tight they are, on simulated fleets."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from statistics import NormalDist, fmean

import numpy as np
from numpy.random import Generator

from ood_monitor.calibration.certificates import certify
from ood_monitor.calibration.operating_point import fit_null, fit_operating_point
from ood_monitor.calibration.split import SplitRule, split_units
from ood_monitor.calibration.target import Fitting, certify_target
from ood_monitor.calibration.traces import Trace
from ood_monitor.errors import CalibrationError, ConfigError
from ood_monitor.evaluation.benchmarks.fleets import PERIOD_S, FleetModel
from ood_monitor.profile.certificate import Certificate, Claim, Unit
from ood_monitor.profile.operating_point import OperatingPoint
from ood_monitor.schema import Schema

ALPHA = 0.05
DELTA = 0.05
_TARGET = 0.15
_SENSOR = "camera"
_POPULATION = 1000
_FLEETS_PER_POPULATION = 200


class CoverageRow(Schema):
    setting: str
    fleets: int
    refused: int
    """Fleets that got no bound. They cannot fail, and the means leave them out."""
    failure_rate: float
    """The share of fleets whose bound was under the truth."""
    paper_failure_rate: float | None
    """The same for the paper's bound, against the pooled share of frames that it is about."""
    mean_truth: float | None
    mean_bound: float | None
    mean_paper_bound: float | None


class CoverageResult(Schema):
    fleets: int
    seed: int
    alpha: float
    delta: float
    tolerated_failure_rate: float
    """δ plus three standard errors of the simulation."""
    settings: tuple[CoverageRow, ...]
    """Grouping, split, threshold and certificate, on each kind of fleet."""
    targets: tuple[CoverageRow, ...]
    """The same with the threshold chosen to meet a target."""
    alarms: tuple[CoverageRow, ...]
    """The claims on a rig of two sensors. Rates are in alarms per hour."""
    tightness: tuple[CoverageRow, ...]
    """With the threshold at a true flagged share of α."""
    frame_margin_ratio: float
    """The paper's margin over the exact one, on 16,200 independent frames."""


@dataclass(frozen=True)
class _Outcome:
    """One claim on one fleet."""

    failed: bool
    truth: float | None = None
    bound: float | None = None
    paper_failed: bool | None = None
    paper_bound: float | None = None
    refused: bool = False


_Experiment = Callable[[Generator], Iterator[dict[str, _Outcome]]]
"""Simulates fleet after fleet, and names the outcome of each claim."""


def _judge(certificate: Certificate, model: FleetModel) -> _Outcome:
    sensor = certificate.sensors[_SENSOR]
    if sensor.bound is None or sensor.paper is None:
        return _Outcome(failed=False, refused=True)
    truth, paper_bound = model.mean_share(sensor.threshold), sensor.paper.bound
    paper_failed = paper_bound < model.pooled_share(sensor.threshold)
    return _Outcome(sensor.bound < truth, truth, sensor.bound, paper_failed, paper_bound)


def _split(
    model: FleetModel, rng: Generator, target: float | None = None
) -> tuple[list[Trace], list[Trace]]:
    drives = model.recorded(rng)
    fitting, certifying = split_units(drives, SplitRule.of("drive", DELTA, target), seed=0)
    return [drives[unit] for unit in fitting], [drives[unit] for unit in certifying]


def _calibrated(
    name: str, model: FleetModel, rng: Generator, alpha: float = ALPHA
) -> Iterator[dict[str, _Outcome]]:
    while True:
        fitting, certifying = _split(model, rng)
        point = fit_operating_point(fitting, fit_null(fitting), alpha, period_s=None)
        yield {name: _judge(certify({_SENSOR: point}, {_SENSOR: certifying}, delta=DELTA), model)}


def _targeted(
    name: str, model: FleetModel, target: float, rng: Generator
) -> Iterator[dict[str, _Outcome]]:
    while True:
        fitting, certifying = _split(model, rng, target)
        sensors = {_SENSOR: Fitting(fitting, fit_null(fitting), period_s=None)}
        try:
            _, certificate = certify_target(
                sensors, {_SENSOR: certifying}, target=target, delta=DELTA
            )
        except CalibrationError:
            yield {name: _Outcome(failed=False, refused=True)}
        else:
            yield {name: replace(_judge(certificate, model), paper_failed=None, paper_bound=None)}


def _at_true_alpha(
    name: str, model: FleetModel, unit: Unit, rng: Generator
) -> Iterator[dict[str, _Outcome]]:
    threshold = NormalDist().inv_cdf(1 - ALPHA)
    point = OperatingPoint(alpha=ALPHA, threshold=threshold, borderline_threshold=threshold)
    while True:
        traces = {_SENSOR: model.traces(rng)}
        yield {name: _judge(certify({_SENSOR: point}, traces, unit=unit, delta=DELTA), model)}


def _rig(rng: Generator) -> Iterator[dict[str, _Outcome]]:
    """Alarms have no closed form, so drives are drawn from a population that is counted in full."""
    model, sensors = FleetModel(drives=40), (_SENSOR, "lidar")
    while True:
        points, population = {}, {}
        for name in sensors:
            fitting = model.traces(rng)
            points[name] = fit_operating_point(fitting, fit_null(fitting), ALPHA, PERIOD_S)
            population[name] = replace(model, drives=_POPULATION).traces(rng)
        truths = _rig_claims(certify(points, population, delta=DELTA))
        for drawn in rng.integers(_POPULATION, size=(_FLEETS_PER_POPULATION, model.drives)):
            traces = {
                name: [replace(population[name][i], unit=str(n)) for n, i in enumerate(drawn)]
                for name in sensors
            }
            yield _judge_rig(_rig_claims(certify(points, traces, delta=DELTA)), truths)


def _rig_claims(certificate: Certificate) -> dict[str, Claim]:
    claims: dict[str, Claim] = {}
    alarms = {name: sensor.alarm for name, sensor in certificate.sensors.items()}
    for name, alarm in {**alarms, "rig": certificate.rig.alarm}.items():
        if name in certificate.sensors:
            claims[f"{name}: flagged share"] = certificate.sensors[name]
        if alarm:
            claims[f"{name}: drives with an alarm"] = alarm.drives_with_alarm
            claims[f"{name}: alarms per hour"] = alarm.per_hour
    return claims


def _judge_rig(claims: dict[str, Claim], truths: dict[str, Claim]) -> dict[str, _Outcome]:
    outcomes, any_failed = {}, False
    for name, claim in claims.items():
        truth = truths[name].empirical
        assert truth is not None
        assert claim.bound is not None
        assert claim.joint_bound is not None
        outcomes[name] = _Outcome(claim.bound < truth, truth, claim.bound)
        any_failed |= claim.joint_bound < truth
    return {**outcomes, "all joint bounds together": _Outcome(any_failed)}


_INDEPENDENT = FleetModel(between=0, autocorrelation=0)
# Just over the floor for 40 drives: the case in which any valid bound fails almost δ of the time.
_WORST_CASE = replace(_INDEPENDENT, odd_share=0.08, odd_shift=math.inf)
_MODELS = {
    "independent frames": _INDEPENDENT,
    "AR(1) 0.95": FleetModel(between=0),
    "drive effects 30%": FleetModel(between=0.3),
    "drive effects 50%": FleetModel(between=0.5),
    "drive effects 80%": FleetModel(between=0.8),
    "rare bad drives": FleetModel(between=0.3, odd_share=0.03, odd_shift=4),
    "unequal drive lengths": FleetModel(frames=100, odd_share=0.1, odd_shift=1, odd_length=20),
    "tied scores": FleetModel(score_step=0.5),
    "outings cut into 10 bags": FleetModel(drives=40, frames=400, bags_per_drive=10),
    "drives in sorted order": FleetModel(sorted_by_score=True),
}
_EXPERIMENTS: dict[str, list[_Experiment]] = {
    "settings": [
        *(partial(_calibrated, name, model) for name, model in _MODELS.items()),
        partial(_calibrated, "worst case: 8% of drives all invalid", _WORST_CASE, alpha=0.001),
    ],
    "targets": [
        partial(_targeted, f"target {_TARGET:.0%}, drive effects 50%", FleetModel(), _TARGET),
        partial(_targeted, "target 7.9%, worst case", replace(_WORST_CASE, drives=52), 0.079),
    ],
    "alarms": [_rig],
    "tightness": [
        *(
            partial(_at_true_alpha, f"{n} drives", FleetModel(drives=n, frames=400), "drive")
            for n in (26, 60, 200)
        ),
        partial(
            _at_true_alpha,
            "16,200 independent frames",
            replace(_INDEPENDENT, drives=1, frames=16_200),
            "frame",
        ),
    ],
}
EXPERIMENTS = sum(map(len, _EXPERIMENTS.values()))


def run_coverage(
    fleets: int = 2000, seed: int = 0, on_fleet: Callable[[], object] = lambda: None
) -> CoverageResult:
    """`on_fleet` is called after each fleet, `fleets * EXPERIMENTS` times in all."""
    if fleets < 1 or seed < 0:
        raise ConfigError("the coverage benchmark needs at least one fleet and a seed of 0 or more")
    rngs = iter(np.random.default_rng(seed).spawn(EXPERIMENTS))
    tables = {}
    for table, experiments in _EXPERIMENTS.items():
        outcomes = defaultdict(list)
        for experiment in experiments:
            for fleet in islice(experiment(next(rngs)), fleets):
                for name, outcome in fleet.items():
                    outcomes[name].append(outcome)
                on_fleet()
        tables[table] = tuple(_row(name, each) for name, each in outcomes.items())
    by_frame = tables["tightness"][-1]
    assert by_frame.mean_bound is not None
    assert by_frame.mean_paper_bound is not None
    return CoverageResult(
        fleets=fleets,
        seed=seed,
        alpha=ALPHA,
        delta=DELTA,
        tolerated_failure_rate=DELTA + 3 * math.sqrt(DELTA * (1 - DELTA) / fleets),
        frame_margin_ratio=(by_frame.mean_paper_bound - ALPHA) / (by_frame.mean_bound - ALPHA),
        **tables,
    )


def _row(setting: str, outcomes: list[_Outcome]) -> CoverageRow:
    def mean(of: Callable[[_Outcome], float | None]) -> float | None:
        values = [value for value in map(of, outcomes) if value is not None]
        return fmean(values) if values else None

    return CoverageRow(
        setting=setting,
        fleets=len(outcomes),
        refused=sum(outcome.refused for outcome in outcomes),
        failure_rate=fmean(outcome.failed for outcome in outcomes),
        paper_failure_rate=mean(lambda outcome: outcome.paper_failed),
        mean_truth=mean(lambda outcome: outcome.truth),
        mean_bound=mean(lambda outcome: outcome.bound),
        mean_paper_bound=mean(lambda outcome: outcome.paper_bound),
    )

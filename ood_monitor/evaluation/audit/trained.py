"""Candidates chosen on the data. No frame is scored by what its own drive helped to choose."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from ood_monitor.evaluation.audit.frames import Frames, Rows
from ood_monitor.evaluation.audit.mixes import Trial, place_shifts
from ood_monitor.evaluation.audit.result import Setting
from ood_monitor.schema import Floats
from ood_monitor.stats.delong import place
from ood_monitor.stats.fusion import FusionMethod

FOLDS = 3
DIRICHLET_DRAWS = 2000
GATE_BANDS = ((0.4, 0.6), (0.25, 0.75), (0.1, 0.9), (0.05, 1.0))
_WEIGHTED_METHODS: tuple[FusionMethod, ...] = ("fisher", "z_mean")
_PAIRS = 4000
_NETWORK_PAIRS = 500
_DRAWS_AT_ONCE = 50

Model = Callable[[Rows], Floats]
Learner = Callable[[Rows, Rows], Model]
"""Learns from pairs of a nominal and a shifted frame."""


class _CannotHoldOutError(Exception):
    """Nothing would be left to learn from."""


def trained_trials(frames: Frames, seed: int) -> tuple[list[Trial], list[str]]:
    """The trials, and why any is missing."""
    folds = _Folds(frames, np.random.default_rng(seed))
    builders: dict[str, Callable[[str, _Folds], Trial]] = {
        **{f"Dirichlet-weighted {m}": partial(_dirichlet, method=m) for m in _WEIGHTED_METHODS},
        "Gated fusion": _gated,
        "Learned fusion": _learned,
    }
    trials, notes = [], []
    for name, build in builders.items():
        try:
            trials.append(build(name, folds))
        except _CannotHoldOutError as error:
            notes.append(f"{name} was skipped: {error}.")
    return trials, notes


class _Folds:
    def __init__(self, frames: Frames, rng: np.random.Generator) -> None:
        self.frames, self.rng = frames, rng
        self.shifts = list(range(1, len(frames.stills)))
        self._valid = np.isfinite(frames.scores[:, 0])
        # Dealing the drives in order of the sides that they are on spreads each side over folds.
        on_side = np.zeros((len(frames.stills), frames.unit.max() + 1), bool)
        on_side[frames.side, frames.unit] = True
        self._fold = (np.argsort(np.lexsort(on_side[::-1])) % FOLDS)[frames.unit]

    def pairs(self, shifts: list[int], held_out: int | None = None) -> tuple[Rows, Rows]:
        """Random pairs of a valid nominal and shifted frame, with every shift as frequent."""
        usable = self._valid & (self._fold != held_out)
        nominal, *others = (np.flatnonzero(usable & (self.frames.side == s)) for s in (0, *shifts))
        others = [rows for rows in others if len(rows)]
        if not len(nominal) or not others:
            raise _CannotHoldOutError("too few drives with valid frames to hold any out")
        shifted = np.concatenate([self.rng.choice(rows, _PAIRS) for rows in others])
        return self.rng.choice(nominal, _PAIRS), self.rng.choice(shifted, _PAIRS, replace=False)

    def held_out_scores(self, learn: Learner, train_on: list[int], score: list[int]) -> Floats:
        """Scores for the nominal frames and the shifts in `score`. The rest stay at +inf."""
        scores = np.full(len(self._fold), np.inf)
        wanted = self._valid & np.isin(self.frames.side, [0, *score])
        for fold in np.unique(self._fold[wanted]).tolist():
            rows = np.flatnonzero(wanted & (self._fold == fold))
            scores[rows] = learn(*self.pairs(train_on, fold))(rows)
        return scores


def _dirichlet(name: str, folds: _Folds, method: FusionMethod) -> Trial:
    """The best of many random weightings. The setting has those that all the drives choose."""
    frames = folds.frames
    evidence = frames.evidence[method]
    draws = folds.rng.dirichlet(np.ones(len(evidence)), DIRICHLET_DRAWS).round(3)

    def best_weights(nominal: Rows, shifted: Rows) -> Floats:
        margins = (evidence[:, shifted] - evidence[:, nominal]).astype(np.float32)
        batches = draws.astype(np.float32).reshape(-1, _DRAWS_AT_ONCE, len(evidence))
        wins = [np.count_nonzero(row) for batch in batches for row in batch @ margins > 0]
        return np.asarray(draws[np.argmax(wins)])

    def learn(nominal: Rows, shifted: Rows) -> Model:
        weights = best_weights(nominal, shifted)
        return lambda rows: weights @ evidence[:, rows]

    scores = folds.held_out_scores(learn, folds.shifts, folds.shifts)
    chosen = best_weights(*folds.pairs(folds.shifts)).tolist()
    setting = Setting(fusion=method, weights=dict(zip(frames.detectors, chosen, strict=True)))
    return Trial(name, "dirichlet", setting, place_shifts(frames, scores))


def _gated(name: str, folds: _Folds) -> Trial:
    """The best single score, but Fisher's mean of the others while its p-value is in a band."""
    surprise = folds.frames.evidence["min_p"]

    def gate(leader: int, band: tuple[float, float], rows: Rows) -> Floats:
        own, others = surprise[leader, rows], np.delete(surprise[:, rows], leader, axis=0)
        p = np.exp(-own)
        return np.asarray(np.where((band[0] <= p) & (p <= band[1]), others.mean(axis=0), own))

    def learn(nominal: Rows, shifted: Rows) -> Model:
        leader = int(np.sign(surprise[:, shifted] - surprise[:, nominal]).sum(axis=1).argmax())
        gates = [partial(gate, leader, band) for band in GATE_BANDS]
        return max(gates, key=lambda model: np.sign(model(shifted) - model(nominal)).sum())

    scores = folds.held_out_scores(learn, folds.shifts, folds.shifts)
    return Trial(name, "gated", None, place_shifts(folds.frames, scores))


def _learned(name: str, folds: _Folds) -> Trial:
    """A small network, trained for each shift on all the others."""
    if len(folds.shifts) < 2:
        raise _CannotHoldOutError("leaving one shift out takes at least two")
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    inputs = np.arcsinh(folds.frames.evidence["stouffer"].T)

    def learn(nominal: Rows, shifted: Rows) -> Model:
        seed = int(folds.rng.integers(2**31))
        network = MLPClassifier((16,), solver="lbfgs", alpha=1.0, max_iter=30, random_state=seed)
        examples = np.append(nominal[:_NETWORK_PAIRS], shifted[:_NETWORK_PAIRS])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            network.fit(inputs[examples], np.repeat([0, 1], _NETWORK_PAIRS))
        return lambda rows: np.asarray(network.predict_proba(inputs[rows])[:, 1])

    placed = []
    for shift in folds.shifts:
        others = [other for other in folds.shifts if other != shift]
        sides = folds.frames.by_side(folds.held_out_scores(learn, others, [shift]))
        placed += place(sides[0], [sides[shift]])
    return Trial(name, "learned", None, placed)

"""Simulated fleets of nominal drives, whose true flagged share is known in closed form."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ood_monitor.calibration.drives import SAME_OUTING_NS, RecordingFacts, group_into_drives
from ood_monitor.calibration.traces import Trace
from ood_monitor.schema import Floats

PERIOD_S = 0.1
_PERIOD_NS = round(PERIOD_S * 1e9)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Bag(RecordingFacts):
    trace: Trace


@dataclass(frozen=True)
class FleetModel:
    """An ordinary drive's scores are standard normal: a drive effect plus AR(1) noise."""

    drives: int = 80
    frames: int = 200
    between: float = 0.5
    """The share of variance that lies between drives."""
    autocorrelation: float = 0.95
    odd_share: float = 0.0
    """The chance that a drive is an odd one."""
    odd_shift: float = 0.0
    """Added to an odd drive's scores. Infinity makes all its frames invalid."""
    odd_length: int = 1
    """How many times longer an odd drive is."""
    score_step: float = 0.0
    """Scores are rounded down to multiples of this, so that they tie."""
    bags_per_drive: int = 1
    sorted_by_score: bool = False

    def mean_share(self, threshold: float) -> float:
        """The expected flagged share of a new drive."""
        return self._share(threshold, self.odd_share)

    def pooled_share(self, threshold: float) -> float:
        """The flagged share of all the frames of endless drives."""
        odd_frames = self.odd_share * self.odd_length
        return self._share(threshold, odd_frames / (odd_frames + 1 - self.odd_share))

    def traces(self, rng: np.random.Generator) -> list[Trace]:
        """A trace for each drive, in which the drives are known."""
        # A drive's stamps start well over an outing's gap after the last drive's.
        spacing_ns = 2 * SAME_OUTING_NS + self.frames * self.odd_length * _PERIOD_NS
        return [
            Trace(str(i), {}, (i + 1) * spacing_ns + _PERIOD_NS * np.arange(len(scores)), scores)
            for i, scores in enumerate(self._scores(rng))
        ]

    def recorded(self, rng: np.random.Generator) -> dict[str, Trace]:
        """A fleet cut into bags, and put back into drives as calibration would, by drive id."""
        bags = [bag for trace in self.traces(rng) for bag in self._cut(trace, rng)]
        return {
            drive.id: Trace(
                drive.id,
                {},
                np.concatenate([bag.trace.stamps_ns for bag in drive.recordings]),
                np.concatenate([bag.trace.scores for bag in drive.recordings]),
            )
            for drive in group_into_drives(bags)
        }

    def _share(self, threshold: float, odd: float) -> float:
        if self.score_step:
            threshold = (math.floor(threshold / self.score_step) + 1) * self.score_step
        return float((1 - odd) * ndtr(-threshold) + odd * ndtr(self.odd_shift - threshold))

    def _scores(self, rng: np.random.Generator) -> list[Floats]:
        odd = rng.binomial(self.drives, self.odd_share)
        drives = [
            *self._normal(rng, self.drives - odd, self.frames),
            *(self._normal(rng, odd, self.frames * self.odd_length) + self.odd_shift),
        ]
        if self.score_step:
            drives = [np.floor(scores / self.score_step) * self.score_step for scores in drives]
        if self.sorted_by_score:
            return sorted(drives, key=lambda scores: float(scores.mean()))
        return [drives[i] for i in rng.permutation(self.drives)]

    def _normal(self, rng: np.random.Generator, drives: int, frames: int) -> Floats:
        from scipy.signal import lfilter

        shocks = rng.standard_normal((drives, frames))
        shocks[:, 1:] *= math.sqrt(1 - self.autocorrelation**2)
        noise = lfilter([1.0], [1.0, -self.autocorrelation], shocks)
        effects = rng.standard_normal((drives, 1))
        return np.asarray(math.sqrt(self.between) * effects + math.sqrt(1 - self.between) * noise)

    def _cut(self, trace: Trace, rng: np.random.Generator) -> list[_Bag]:
        length = math.ceil(len(trace.scores) / self.bags_per_drive)
        bags = []
        for start in range(0, len(trace.scores), length):
            part = slice(start, start + length)
            name, stamps_ns = f"{trace.unit}/{start}", trace.stamps_ns[part]
            bags.append(
                _Bag(
                    name=name,
                    digest=repr(rng.random()),
                    span_ns=(int(stamps_ns[0]), int(stamps_ns[-1])),
                    trace=Trace(name, {}, stamps_ns, trace.scores[part]),
                )
            )
        return bags

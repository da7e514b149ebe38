"""How often intervals cover and audits recommend a change. Run it for the docs' tables."""

import numpy as np
from scipy.special import ndtr, ndtri
from support.audit_scores import drives, normal_nulls, stills

from ood_monitor.evaluation.audit.audit import audit_fusion
from ood_monitor.stats.bootstrap import Scored, separation

THRESHOLD = ndtri(0.95)
# The detectors' means under a shift. An equal z-mean of all three is deployed.
ALL_BLIND = [0.0, 0.0, 0.0]
ALL_ALIKE = [1.0, 1.0, 1.0]
ONE_BLIND = [1.2, 1.2, 0.0]


def sample(rng, means, count, first_id):
    """`count` drives of 50 to 150 frames, half of the variance between them, or 400 stills."""
    if count is None:
        return stills(rng, means)
    return drives(rng, means, first_id + np.arange(count), rng.integers(50, 151, count), 0.5)


def true_values(shift):
    recall = (np.arange(1000) + 0.5) / 1000
    return {
        "auroc": ndtr(shift / 2**0.5),
        "aupr": np.mean(recall / (recall + ndtr(ndtri(recall) - shift))),
        "fpr95": ndtr(THRESHOLD - shift),
        "caught": ndtr(shift - THRESHOLD),
        "false_alarms": 0.05,
    }


def coverage(count, runs, rounds=400, shift=1.5):
    rng, truth = np.random.default_rng(0), true_values(shift)
    covered = dict.fromkeys(truth, 0)
    for run in range(runs):
        sides = (sample(rng, [0.0], count, 0), sample(rng, [shift], count, 1000))
        nominal, shifted = (Scored(side.scores[:, 0], side.groups) for side in sides)
        found = separation(nominal, shifted, THRESHOLD, rounds=rounds, seed=run)
        for name, interval in found:
            covered[name] += bool(interval.low <= truth[name] <= interval.high)
    return {name: hits / runs for name, hits in covered.items()}


def change_rate(means, count, runs):
    rng, nulls, changes = np.random.default_rng(0), normal_nulls("abc"), 0
    for run in range(runs):
        nominal, shifted = sample(rng, ALL_BLIND, count, 0), sample(rng, means, count, 1000)
        audit = audit_fusion(nulls, "z_mean", {}, nominal, {"rain": shifted}, seed=run)
        changes += audit.recommendation.action == "change"
    return changes / runs


if __name__ == "__main__":
    for count in (2, 5, 10, 40, None):
        print(count or "stills", "coverage", coverage(count, 400), flush=True)
        print("  at AUROC 0.99", coverage(count, 400, shift=3.29), flush=True)
    for count in (5, 10, 40, None):
        rates = [change_rate(means, count, 100) for means in (ALL_BLIND, ALL_ALIKE, ONE_BLIND)]
        print(count or "stills", "changes (all blind, all alike, one blind)", rates, flush=True)

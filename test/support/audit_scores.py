"""Simulated detector scores, with a part of the variance between drives."""

import numpy as np

from ood_monitor.stats.bootstrap import Scored
from ood_monitor.stats.null import EmpiricalNull


def normal_nulls(names):
    null = EmpiricalNull.fit(np.random.default_rng(1).normal(size=2000))
    return dict.fromkeys(names, null)


def drives(rng, means, ids, frames=30, between=0.3):
    """Unit-variance scores, a column per mean. `frames` may differ by drive."""
    ids = np.asarray(ids)
    index = np.repeat(np.arange(len(ids)), frames)
    offsets = rng.normal(size=(len(ids), len(means)))[index]
    noise = rng.normal(size=offsets.shape)
    return Scored(means + between**0.5 * offsets + (1 - between) ** 0.5 * noise, ids[index])


def stills(rng, means, count=400):
    return Scored(rng.normal(means, size=(count, len(means))))

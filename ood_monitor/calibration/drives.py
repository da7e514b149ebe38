"""Which recordings are one drive, the unit of independence."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet

SAME_OUTING_NS = 30 * 60 * 10**9
# Fewer shared frames can be chance, such as the black frame that a driver starts with.
SHARED_FRAMES = 3


@dataclass(frozen=True, eq=False)
class RecordingFacts:
    """What ties a recording to others."""

    name: str
    digest: str
    """A hash of its frames, the same for a copy."""
    span_ns: tuple[int, int] | None = None
    fingerprints: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64))
    """Of its distinct frames, but for frozen or blank stretches."""
    group: str = ""
    strata: Mapping[str, str] = field(default_factory=dict)


Facts = TypeVar("Facts", bound=RecordingFacts)


@dataclass(frozen=True)
class Drive(Generic[Facts]):
    """One outing. `recordings` are in time order, and `copies` repeat one of them."""

    id: str
    recordings: tuple[Facts, ...]
    copies: tuple[Facts, ...]

    @property
    def strata(self) -> dict[str, str]:
        """Where its recordings disagree, the drive is a stratum of its own, such as `dry+rain`."""
        values = defaultdict(set)
        for recording in self.recordings:
            for name, value in recording.strata.items():
                values[name].add(value)
        return {name: "+".join(sorted(values[name])) for name in sorted(values)}


def group_into_drives(recordings: Sequence[Facts]) -> list[Drive[Facts]]:
    """Join recordings that are close in time, share a manifest group or share frames.

    The result does not depend on the order of `recordings`.
    """
    joined = DisjointSet(range(len(recordings)))
    for links in (_close_in_time, _same_label, _sharing_frames):
        for first, second in links(recordings):
            joined.merge(first, second)
    drives = [_as_drive([recordings[index] for index in subset]) for subset in joined.subsets()]
    return sorted(drives, key=lambda drive: drive.id)


def _as_drive(members: list[Facts]) -> Drive[Facts]:
    members.sort(key=lambda facts: (facts.span_ns or (0, 0), facts.digest, facts.name))
    originals: dict[str, Facts] = {}
    copies = [facts for facts in members if originals.setdefault(facts.digest, facts) is not facts]
    drive_id = hashlib.sha256("".join(sorted(originals)).encode()).hexdigest()[:16]
    return Drive(drive_id, tuple(originals.values()), tuple(copies))


def _close_in_time(recordings: Sequence[RecordingFacts]) -> Iterator[tuple[int, int]]:
    spans = sorted((facts.span_ns, i) for i, facts in enumerate(recordings) if facts.span_ns)
    latest_end = 0
    for ((_, earlier_end), earlier), ((start, _), later) in pairwise(spans):
        latest_end = max(latest_end, earlier_end)
        if start - latest_end <= SAME_OUTING_NS:
            yield earlier, later


def _same_label(recordings: Sequence[RecordingFacts]) -> Iterator[tuple[int, int]]:
    first_with: dict[tuple[str, str], int] = {}
    for index, facts in enumerate(recordings):
        yield first_with.setdefault(("digest", facts.digest), index), index
        if facts.group:
            yield first_with.setdefault(("group", facts.group), index), index


def _sharing_frames(recordings: Sequence[RecordingFacts]) -> Iterator[tuple[int, int]]:
    sizes = np.array([len(facts.fingerprints) for facts in recordings])
    if not sizes.any():
        return
    _, frames = np.unique(
        np.concatenate([facts.fingerprints for facts in recordings]), return_inverse=True
    )
    owners = np.repeat(np.arange(len(recordings)), sizes)
    holds = sparse.csr_array((np.ones(len(frames), np.int64), (owners, frames)))
    shared = sparse.triu(holds @ holds.T, k=1).tocoo()
    smaller = np.minimum(sizes[shared.row], sizes[shared.col])
    linked = shared.data >= np.minimum(SHARED_FRAMES, smaller)
    yield from zip(shared.row[linked].tolist(), shared.col[linked].tolist(), strict=True)

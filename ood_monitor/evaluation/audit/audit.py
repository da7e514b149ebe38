"""Does fusion help, and would another mix help more?"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from ood_monitor.evaluation.audit.comparison import Comparison, has_enough_units
from ood_monitor.evaluation.audit.frames import Frames
from ood_monitor.evaluation.audit.mixes import (
    MAX_SUBSETS,
    Trial,
    mix_trials,
    place_shifts,
    setting_name,
    single_trials,
)
from ood_monitor.evaluation.audit.recommendation import recommend
from ood_monitor.evaluation.audit.result import Audit, Candidate, Family, Setting
from ood_monitor.evaluation.audit.trained import trained_trials
from ood_monitor.sensors.frames import SensorKind
from ood_monitor.stats.bootstrap import Scored
from ood_monitor.stats.fusion import FusionMethod, fuse
from ood_monitor.stats.null import EmpiricalNull


def audit_fusion(
    nulls: Mapping[str, EmpiricalNull],
    fusion: FusionMethod,
    weights: Mapping[str, float],
    nominal: Scored,
    shifts: Mapping[str, Scored],
    *,
    kind: SensorKind = "camera",
    seed: int = 0,
) -> Audit:
    """Judge the deployed `fusion` and `weights` (1 where not named) against the alternatives.

    Scores have a column per detector, in the order of `nulls`, which must come from calibration
    and never from these frames. `kind` is the section of the configuration to recommend for.
    """
    frames = Frames.of(nulls, nominal, shifts)
    setting = Setting(fusion=fusion, weights={name: weights.get(name, 1.0) for name in nulls})
    deployed = _deployed_trial(frames, list(nulls.values()), setting)
    singles = single_trials(frames)
    trained, notes = trained_trials(frames, seed) if len(nulls) > 1 else ([], [])
    every_shift = range(len(shifts))
    averaged = [shift for shift in every_shift if has_enough_units(frames, shift)] or [*every_shift]
    comparisons = [
        Comparison(frames, chosen, deployed.placed, [single.placed for single in singles])
        for chosen in (averaged, *([shift] for shift in every_shift))
    ]
    trials = chain([deployed], singles, mix_trials(frames), trained)
    candidates = _judge(trials, comparisons, list(shifts), seed)
    ranked = sorted(candidates, key=lambda candidate: -candidate.mean.auroc)
    averaged_names = tuple(name for index, name in enumerate(shifts) if index in averaged)
    if left_out := [name for name in shifts if name not in averaged_names]:
        notes.append(
            f"Left out of the mean for too few drives: {', '.join(left_out)}. "
            "A loss there still rules a change out."
        )
    if (possible := 2 ** len(nulls) - len(nulls) - 1) > MAX_SUBSETS:
        notes.append(
            f"Of {possible:,} subsets of the scores, {MAX_SUBSETS} were tried: the largest and "
            "the smallest first."
        )
    return Audit(
        test="delong" if all(frames.stills) else "bootstrap",
        averaged_shifts=averaged_names,
        deployed=candidates[0],
        best_single=next(candidate for candidate in ranked if candidate.family == "single"),
        candidates=tuple(ranked),
        notes=tuple(notes),
        recommendation=recommend(candidates[0], ranked, kind, stills=all(frames.stills)),
    )


def _deployed_trial(frames: Frames, nulls: Sequence[EmpiricalNull], setting: Setting) -> Trial:
    weights = list(setting.weights.values())
    scores = fuse(setting.fusion, nulls, frames.scores, weights)
    family: Family = "mix" if sum(map(bool, weights)) > 1 else "single"
    return Trial(setting_name(setting), family, setting, place_shifts(frames, scores))


def _judge(
    trials: Iterable[Trial], comparisons: Sequence[Comparison], shifts: Sequence[str], seed: int
) -> list[Candidate]:
    """The first comparison is on the mean, and the rest are on one shift each."""
    tried: dict[str, tuple[Family, Setting | None]] = {}
    for trial in trials:
        if trial.name not in tried:
            tried[trial.name] = trial.family, trial.setting
            for comparison in comparisons:
                comparison.add(trial.placed)
    standings = (comparison.standings(seed) for comparison in comparisons)
    return [
        Candidate(
            name=name,
            family=family,
            setting=setting,
            mean=mean,
            shifts=dict(zip(shifts, each, strict=True)),
        )
        for (name, (family, setting)), mean, *each in zip(tried.items(), *standings, strict=True)
    ]

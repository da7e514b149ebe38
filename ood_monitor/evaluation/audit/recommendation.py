"""From the candidates' standings to what the user should do."""

import io
from collections.abc import Sequence

from ruamel.yaml import YAML

from ood_monitor.evaluation.audit.comparison import MIN_DRIVES, MIN_STILLS
from ood_monitor.evaluation.audit.result import Candidate, Recommendation, Setting

SIGNIFICANCE = 0.05
LEAST_GAIN = 0.002
CLEAR_DIFFERENCE = 0.01


def recommend(
    deployed: Candidate, ranked: Sequence[Candidate], kind: str, *, stills: bool
) -> Recommendation:
    units, least = ("stills", MIN_STILLS) if stills else ("drives", MIN_DRIVES)
    if deployed.mean.p_deployed is None:
        return Recommendation(
            action="undecided",
            text=f"There are not enough {units} to tell, so keep {deployed.name}. A test needs "
            f"{least} nominal {units} and {least} of one shift, and more to find a small gain.",
        )
    better = [candidate for candidate in ranked if _is_better(candidate)]
    for candidate in better:
        if candidate.setting and not _harm(candidate):
            return Recommendation(
                action="change",
                text=f"Change to {candidate.name}. It raises the mean AUROC from "
                f"{deployed.mean.auroc:.3f} to {candidate.mean.auroc:.3f} "
                f"({p_text(candidate.mean.p_deployed)}), and no shift loses more than "
                f"{CLEAR_DIFFERENCE}. The {units} that chose it cannot also certify it: calibrate "
                "again without them.",
                candidate=candidate.name,
                yaml=_yaml(kind, candidate.setting),
            )
    leader = next(candidate for candidate in ranked if candidate.setting and not _harm(candidate))
    if (lead := leader.mean.over_deployed.value) >= CLEAR_DIFFERENCE:
        return Recommendation(
            action="undecided",
            text=f"There are not enough {units} to tell, so keep {deployed.name}. {leader.name} "
            f"leads it by {lead:.3f} of mean AUROC, but that may be chance "
            f"({p_text(leader.mean.p_deployed)}). Evaluate on more {units}.",
        )
    reason = f"No other mix is significantly better, by {LEAST_GAIN} of mean AUROC or more."
    if better:
        flaw = _harm(better[0]) or "no configuration can apply it"
        reason = f"{better[0].name} is better on the mean, but {flaw}."
    return Recommendation(action="keep", text=f"Keep {deployed.name}. {reason}")


def p_text(p: float | None) -> str:
    if p is None:
        return "not tested"
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def worst_shift(candidate: Candidate) -> tuple[float, str]:
    """The least gain over the deployed fusion, and where."""
    return min((on.over_deployed.value, shift) for shift, on in candidate.shifts.items())


def _is_better(candidate: Candidate) -> bool:
    p = candidate.mean.p_deployed
    return p is not None and p <= SIGNIFICANCE and candidate.mean.over_deployed.value >= LEAST_GAIN


def _harm(candidate: Candidate) -> str | None:
    """A loss need not be significant to count: few drives must not make a change look safe."""
    gain, shift = worst_shift(candidate)
    return f"it loses {-gain:.3f} on {shift}" if gain < -CLEAR_DIFFERENCE else None


def _yaml(kind: str, setting: Setting) -> str:
    """One line, which survives being copied from a page that drops indentation."""
    writer, text = YAML(typ="safe"), io.StringIO()
    writer.default_flow_style, writer.width = True, 10_000
    writer.dump(setting.model_dump(), text)
    return f"{kind}: {text.getvalue()}"

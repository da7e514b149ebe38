import html

import numpy as np
import pytest
from support.audit_scores import drives, normal_nulls, stills
from support.audit_simulation import ALL_ALIKE, ALL_BLIND, ONE_BLIND, change_rate

from ood_monitor.config import load_config
from ood_monitor.errors import ConfigError
from ood_monitor.evaluation.audit import trained
from ood_monitor.evaluation.audit.audit import audit_fusion
from ood_monitor.evaluation.audit.frames import Frames
from ood_monitor.evaluation.audit.mixes import MAX_SUBSETS, subsets
from ood_monitor.evaluation.audit.recommendation import recommend
from ood_monitor.evaluation.audit.result import Audit
from ood_monitor.evaluation.audit.sections import audit_sections
from ood_monitor.evaluation.report import Report, write_report
from ood_monitor.stats.bootstrap import Scored
from ood_monitor.stats.fusion import fuse
from ood_monitor.stats.metrics import auroc

NULLS = normal_nulls(["stage2", "stage3", "faults"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def one_blind():
    """Faulted copies of 25 drives, a few frames of them invalid, to which `faults` is blind."""
    rng = np.random.default_rng(0)
    nominal = drives(rng, ALL_BLIND, range(25))
    shifts = {}
    for name, means in {"rain": ONE_BLIND, "<b>$\\fog$": [1.5, 1.0, 0.0]}.items():
        scores = nominal.scores + rng.normal(means, 0.5, nominal.scores.shape)
        scores[::50] = np.inf
        shifts[name] = Scored(scores, nominal.groups)
    return nominal, shifts, audit_fusion(NULLS, "z_mean", {}, nominal, shifts)


def test_every_fixed_mix_has_the_auroc_that_the_monitor_would_reach(one_blind):
    nominal, shifts, audit = one_blind
    fixed = [c for c in audit.candidates if c.family in ("single", "mix")]
    assert len(fixed) == 3 + 4 * 4
    for candidate in fixed:
        method, weights = candidate.setting.fusion, list(candidate.setting.weights.values())
        sides = (
            fuse(method, list(NULLS.values()), s.scores, weights) for s in (nominal, shifts["rain"])
        )
        assert candidate.shifts["rain"].auroc == pytest.approx(auroc(*sides), abs=1e-5)


def test_every_family_is_tried_and_trained_ones_learn(one_blind):
    audit = one_blind[2]
    by_family = {candidate.family: candidate for candidate in audit.candidates}
    assert set(by_family) == {"single", "mix", "dirichlet", "gated", "learned"}
    assert by_family["dirichlet"].setting.weights["faults"] < 0.15
    assert by_family["learned"].mean.auroc > audit.deployed.mean.auroc
    assert by_family["learned"].setting is by_family["gated"].setting is None
    assert audit.best_single.name == "stage2 alone"
    assert audit.best_single.mean.p_best_single >= 0.5
    assert audit.candidates[0].mean.p_best_single < 0.01


def test_the_recommended_yaml_applies_the_recommended_mix(one_blind, tmp_path):
    audit = one_blind[2]
    advice = audit.recommendation
    assert advice.action == "change"
    assert "cannot also certify" in advice.text
    (tmp_path / "fusion.yaml").write_text(advice.yaml)
    chain = load_config("fast", tmp_path / "fusion.yaml").camera
    (chosen,) = (c.setting for c in audit.candidates if c.name == advice.candidate)
    assert (chain.fusion, chain.weights) == (chosen.fusion, chosen.weights)
    assert chain.weight("faults") < 0.15


def test_the_report_shows_the_advice_and_keeps_names_as_text(one_blind, tmp_path):
    audit = one_blind[2]
    write_report(Report("Audit", "", audit_sections("camera", audit), audit), tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert audit.recommendation.yaml in html.unescape(page)
    assert "[recommended]" in page
    assert "<b>" not in page
    assert Audit.model_validate_json((tmp_path / "out/metrics.json").read_bytes()) == audit


@pytest.mark.parametrize("count", [10, None])
def test_no_real_gain_is_seldom_recommended(count):
    assert change_rate(ALL_BLIND, count, runs=10) + change_rate(ALL_ALIKE, count, runs=4) <= 0.1


def test_a_real_gain_is_found_on_stills():
    assert change_rate(ONE_BLIND, None, runs=3) == 1


def test_few_drives_are_not_enough_however_many_frames(rng):
    nominal, night = drives(rng, ALL_BLIND, range(9)), drives(rng, ONE_BLIND, [99], 2000)
    audit = audit_fusion(NULLS, "z_mean", {}, nominal, {"night": night})
    assert audit.recommendation.action == "undecided"
    assert "not enough drives to tell" in audit.recommendation.text
    assert audit.recommendation.yaml is None
    assert all(c.mean.p_deployed is c.mean.over_deployed.low is None for c in audit.candidates)
    assert {c.family for c in audit.candidates} == {"single", "mix"}
    assert sum("was skipped" in note for note in audit.notes) == 4
    assert audit_sections("camera", audit)[0].table.rows


def test_a_large_lead_that_may_be_chance_asks_for_more_drives(rng):
    nominal, rain = drives(rng, ALL_BLIND, range(5)), drives(rng, [1.0, 1.0, -0.5], range(5))
    audit = audit_fusion(NULLS, "z_mean", {}, nominal, {"rain": rain})
    assert audit.recommendation.action == "undecided"
    assert "may be chance" in audit.recommendation.text


def test_a_loss_on_a_shift_with_one_drive_still_rules_a_change_out(rng):
    shifts = {"rain": stills(rng, [2.0, 0.0]), "night": drives(rng, [-1.0, 3.0], [0], 200, 0.0)}
    audit = audit_fusion(normal_nulls("ab"), "z_mean", {}, stills(rng, [0.0, 0.0]), shifts)
    assert audit.averaged_shifts == ("rain",)
    (alone,) = (c for c in audit.candidates if c.name == "a alone")
    advice = recommend(audit.deployed, [alone, audit.deployed], "camera", stills=False)
    assert advice.action == "keep"
    assert "a alone is better on the mean, but it loses" in advice.text
    assert audit.recommendation.candidate != alone.name


def test_a_lone_detector_is_kept(rng):
    shifts = {"rain": stills(rng, [1.0])}
    audit = audit_fusion(normal_nulls("a"), "fisher", {}, stills(rng, [0.0]), shifts)
    assert (audit.test, audit.recommendation.action, len(audit.candidates)) == ("delong", "keep", 1)


def test_nothing_is_scored_by_a_model_that_saw_its_drive_or_its_shift(one_blind):
    frames = Frames.of(NULLS, *one_blind[:2])
    folds = trained._Folds(frames, np.random.default_rng(0))

    def learn(nominal, shifted):
        assert (set(frames.side[nominal]), set(frames.side[shifted])) == ({0}, {1})
        seen = frames.unit[np.append(nominal, shifted)]
        return lambda rows: np.isin(frames.unit[rows], seen)

    scores = folds.held_out_scores(learn, train_on=[1], score=[2])
    judged = (frames.side != 1) & np.isfinite(frames.scores[:, 0])
    assert (scores[judged] == 0).all()


@pytest.mark.parametrize("groups", [None, np.arange(30) % 6])
def test_constant_invalid_and_lone_frames_change_nothing(groups):
    shifts = {
        "dead": Scored(np.full((30, 3), np.inf), groups),
        "same": Scored(np.zeros((30, 3)), groups),
        "lone": Scored(np.ones((1, 3))),
    }
    audit = audit_fusion(NULLS, "min_p", {"faults": 2.0}, shifts["same"], shifts)
    assert audit.recommendation.action == "keep"
    assert {candidate.shifts["dead"].auroc for candidate in audit.candidates} == {1.0}


def test_subsets_are_complete_up_to_the_cap_and_bounded_beyond():
    assert len(set(subsets(7))) == 2**7 - 7 - 1
    many = subsets(40)
    assert (len(many), len(many[0]), len(many[1])) == (MAX_SUBSETS, 40, 2)


@pytest.mark.parametrize(
    ("shifts", "message"),
    [
        ({}, "needs shifted frames"),
        ({"rain": Scored(np.ones((5, 2)))}, "rain needs a row of 3"),
        ({"rain": Scored(np.ones((0, 3)))}, "rain needs a row of 3"),
        ({"rain": Scored(np.full((5, 3), np.nan))}, "rain has a score that is NaN"),
    ],
)
def test_bad_input_is_named(rng, shifts, message):
    with pytest.raises(ConfigError, match=message):
        audit_fusion(NULLS, "z_mean", {}, stills(rng, ALL_BLIND), shifts)


def test_drives_that_show_no_gain_do_not_sharpen_its_p_value(rng):
    nominal = drives(rng, ALL_BLIND, range(6))
    shifts = {
        "injected": Scored(nominal.scores + np.array([3, -3, 0]), nominal.groups),
        "obvious": drives(rng, [50, 50, 50], range(6, 18)),
    }
    audit = audit_fusion(NULLS, "z_mean", {}, nominal, shifts)
    assert 2**-6 <= audit.best_single.mean.p_deployed <= 0.05

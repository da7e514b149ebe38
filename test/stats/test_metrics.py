import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from ood_monitor.stats.metrics import aupr, auroc, fpr95

scores = st.lists(st.integers(0, 9).map(float) | st.just(np.inf), min_size=1, max_size=60)


@given(scores, scores)
def test_metrics_agree_with_scikit_learn_on_ties_and_invalid_frames(nominal, shifted):
    labels = [0] * len(nominal) + [1] * len(shifted)
    finite = np.minimum(nominal + shifted, 10)
    fpr, tpr, _ = roc_curve(labels, finite, drop_intermediate=False)
    assert auroc(nominal, shifted) == pytest.approx(roc_auc_score(labels, finite))
    assert aupr(nominal, shifted) == pytest.approx(average_precision_score(labels, finite))
    assert fpr95(nominal, shifted) == pytest.approx(fpr[tpr >= 0.95][0])


@pytest.mark.parametrize("shifted", [[], [1, np.nan]])
def test_missing_scores_are_refused(shifted):
    with pytest.raises(ValueError, match="both nominal and shifted"):
        auroc([1.0], shifted)

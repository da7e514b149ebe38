"""Scores that read a classifier's pooled features through its last linear layer."""

from typing import Literal

import numpy as np
from pydantic import Field

from ood_monitor.detectors.detector import Detector, MissingInputError, TrainingSet
from ood_monitor.detectors.logits import max_softmax, require_logits
from ood_monitor.detectors.vectors import (
    Matrix,
    compact,
    in_blocks,
    log_sum_exp,
    require_features,
    squared_norms,
)
from ood_monitor.errors import CalibrationError
from ood_monitor.features.extractor import Features
from ood_monitor.schema import Arrays, Floats

_ROUGH_ERROR = 0.1
"""Relative error in the logits that leaves room for a network running in bf16 or int8."""
_EXACT_ERROR = 1e-4
_SPARE_ROWS = 16
"""Rows beyond the unknowns, without which least squares would fit any logits at all."""


class LastLayerDetector(Detector):
    """`features` names the pooled features x, then the logits z = Wx + b made from them."""

    features: tuple[str, str]

    def last_layer(self, training: TrainingSet) -> tuple[Floats, Floats]:
        """W and b, as the feature stage gave them or as the fitting rows determine them."""
        pooled_name, logits_name = self.features
        require_logits(training.features, logits_name)
        require_features(training.features, [pooled_name])
        pooled, logits = (training.features[name] for name in self.features)
        weight, bias = training.last_layers.get(logits_name) or self._recover(pooled, logits)
        fits = weight.shape == (logits.shape[1], pooled.shape[1])
        if not fits or _relative_error(pooled @ weight.T + bias, logits) > _ROUGH_ERROR:
            raise self._unrelated()
        return weight.astype(np.float64), bias.astype(np.float64)

    def _recover(self, pooled: Matrix, logits: Matrix) -> tuple[Floats, Floats]:
        count, width = pooled.shape
        if count >= width + _SPARE_ROWS:
            design = np.column_stack([pooled, np.ones(count)])
            solution, _, rank, _ = np.linalg.lstsq(design, logits.astype(np.float64), rcond=1e-6)
            error = _relative_error(design @ solution, logits) * np.sqrt(count / (count - rank))
            if error > _ROUGH_ERROR:
                raise self._unrelated()
            if rank > width and error <= _EXACT_ERROR:
                return solution[:-1].T, solution[-1]
        raise MissingInputError(
            f"This score needs the layer that makes '{self.features[1]}'. The network does not "
            f"expose it, and these {count} frames do not determine it: that takes at least "
            f"{width + _SPARE_ROWS} in which all {width} inputs vary independently, and "
            "`precision: f32`. Add drives, or use a timm classifier."
        )

    def _unrelated(self) -> CalibrationError:
        return CalibrationError(
            f"'{self.features[1]}' is not a linear layer's output for '{self.features[0]}'. "
            "List the input of the classifier's last layer first, and its logits second."
        )


def _relative_error(found: Floats, true: Floats) -> float:
    return float(np.linalg.norm(found - true) / np.linalg.norm(true))


class Vim(LastLayerDetector):
    """α‖r(x)‖ − log Σ_c exp(z_c), virtual-logit matching. Wang et al., 2022, arXiv:2203.10807.

    r(x) is the part of x − o outside the fitting rows' principal subspace, o = −W⁺b, and α makes
    α‖r‖ match the largest logit on average.
    """

    type: Literal["vim"] = "vim"
    dimensions: int = Field(256, ge=1)
    """Of the principal subspace. Capped at half the features' width and half the rows."""

    def fit(self, training: TrainingSet) -> Arrays:
        from scipy.linalg import eigh

        weight, bias = self.last_layer(training)
        pooled, logits = (training.features[name] for name in self.features)
        origin = -np.linalg.pinv(weight) @ bias
        rows = pooled - origin
        kept = max(1, min(self.dimensions, min(rows.shape) // 2))
        if len(rows) < rows.shape[1]:
            basis = np.linalg.svd(rows, full_matrices=False)[2][:kept]
        else:
            width = rows.shape[1]
            basis = eigh(rows.T @ rows, subset_by_index=(width - kept, width - 1))[1].T
        residual = _residual_norms(rows, basis).mean()
        top_logit = logits.max(axis=1).mean(dtype=np.float64)
        if residual <= 1e-6 * np.sqrt(squared_norms(rows)).mean():
            raise CalibrationError(
                f"'{self.features[0]}' lies within {kept} dimensions, which leaves ViM no "
                "residual. Lower its `dimensions`, or add drives."
            )
        # A negative α would make a larger residual look more usual.
        alpha = np.array([abs(top_logit) / residual])
        return {"origin": compact(origin), "basis": compact(basis), "alpha": alpha}

    def score(self, fitted: Arrays, features: Features) -> Floats:
        def score_rows(pooled: Matrix, logits: Matrix) -> Floats:
            residual = _residual_norms(pooled - fitted["origin"], fitted["basis"])
            scores: Floats = fitted["alpha"] * residual - log_sum_exp(logits.astype(np.float64))
            return scores

        return in_blocks(features, self.features, len(fitted["origin"]), score_rows)


def _residual_norms(rows: Floats, basis: Floats) -> Floats:
    return np.sqrt(squared_norms(rows - (rows @ basis.T) @ basis))


class McDropout(LastLayerDetector):
    """Var_m[max_c softmax(W (x ⊙ m) / (1 − p) + b)_c] over Bernoulli masks m.

    Monte-Carlo dropout (Gal and Ghahramani, 2016, arXiv:1506.02142) before the last layer only.
    The masks are drawn once, at fitting, so a frame's score depends on that frame alone.
    """

    type: Literal["mc_dropout"] = "mc_dropout"
    masks: int = Field(30, ge=2, le=1000)
    p: float = Field(0.1, gt=0, lt=1)

    def fit(self, training: TrainingSet) -> Arrays:
        weight, bias = self.last_layer(training)
        draws = np.random.default_rng(training.seed).random((self.masks, weight.shape[1]))
        return {
            "weight": compact(weight),
            "bias": compact(bias),
            "masks": compact((draws >= self.p) / (1 - self.p)),
        }

    def score(self, fitted: Arrays, features: Features) -> Floats:
        weight, masks = fitted["weight"], fitted["masks"]

        def score_rows(pooled: Matrix) -> Floats:
            dropped = (pooled[:, None, :] * masks).reshape(-1, weight.shape[1])
            logits = (dropped @ weight.T + fitted["bias"]).astype(np.float64)
            variance: Floats = max_softmax(logits).reshape(len(pooled), -1).var(axis=1)
            return variance

        return in_blocks(features, self.features[:1], len(masks) * max(weight.shape), score_rows)

"""A linear probe: only the last layer is fitted, on the frozen network's pooled features."""

import torch
from torch.nn.functional import linear

from ood_monitor.detectors.vectors import standardisation
from ood_monitor.errors import ModelError
from ood_monitor.training.images import ImageSet, Rows
from ood_monitor.training.job import Job, objective
from ood_monitor.training.resume import Tensors

PENALTIES = (1.0, 1e-1, 1e-2, 1e-3, 1e-4)
_MAX_ITERATIONS = 100


def fit_probe(job: Job) -> str:
    """Put the fitted layer in the network, and say what was chosen."""
    layer = job.classifier.network.get_classifier()
    if not isinstance(layer, torch.nn.Linear) or layer.bias is None:
        raise ModelError("This model does not end in one linear layer. Fine-tune it instead.")
    saved = job.resume.load()
    fitting = _pooled(job, saved, "fitting", job.images, job.split.fitting)
    validation = _pooled(job, saved, "validation", job.images, job.split.validation)
    mean, scale = (torch.tensor(part).float() for part in standardisation(fitting.numpy()))
    if job.outliers:
        outliers = _pooled(job, saved, "outlier", job.outliers, job.outliers.distinct)
        fitting = torch.cat([fitting, outliers])
    fitting, validation = (fitting - mean) / scale, (validation - mean) / scale

    weight = torch.zeros(layer.weight.shape, requires_grad=True)
    bias = torch.zeros(layer.bias.shape, requires_grad=True)
    candidates = []
    with job.progress("Fitting the probe", len(PENALTIES)) as advance:
        for penalty in PENALTIES:
            _minimise(job, fitting, weight, bias, penalty)
            with torch.no_grad():
                loss = objective(
                    linear(validation, weight, bias), job.labels(job.split.validation), 0
                )
                raw = {"weight": weight / scale, "bias": bias - weight @ (mean / scale)}
            candidates.append((loss.item(), penalty, raw))
            advance()
    lowest, penalty, raw = min(candidates, key=lambda candidate: candidate[0])
    layer.load_state_dict(raw)
    return f"the L2 penalty {penalty:g}, with a validation loss of {lowest:.3f}"


def _pooled(
    job: Job, saved: dict[str, Tensors], name: str, images: ImageSet, rows: Rows
) -> torch.Tensor:
    """Computing the features is most of the work, so they are what is kept for resuming."""
    batches = job.batches(rows)
    done = saved.setdefault(name, {})
    with job.progress(f"Features of {name} images", len(batches) - len(done)) as advance:
        for pictures in job.classifier.pictures(images, batches[len(done) :]):
            done[str(len(done))] = job.classifier.infer(pictures, pooled=True).contiguous()
            if job.resume.is_due():
                job.resume.save(saved)
            advance()
    return torch.cat([done[str(batch)] for batch in range(len(batches))])


def _minimise(
    job: Job, features: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, penalty: float
) -> None:
    """In place, so that each penalty starts from the last one's solution."""
    labels = job.labels(job.split.fitting)
    optimizer = torch.optim.LBFGS(
        [weight, bias], max_iter=_MAX_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def evaluate() -> torch.Tensor:
        optimizer.zero_grad()
        loss = objective(linear(features, weight, bias), labels, job.recipe.outlier_weight)
        loss = loss + penalty * weight.square().sum() / 2
        torch.autograd.backward(loss)
        return loss.detach()

    optimizer.step(evaluate)  # type: ignore[no-untyped-call]

"""Fine-tuning every layer with AdamW, keeping the epoch with the lowest validation loss."""

import numpy as np
import torch

from ood_monitor.errors import ModelError
from ood_monitor.training.job import Job, objective
from ood_monitor.training.resume import Tensors

PATIENCE = 2
"""Epochs without a lower validation loss after which training stops."""


class FineTuning:
    """All that is random follows from the seed, the epoch and the step, so resuming is exact."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._network = job.classifier.network
        self._optimizer = torch.optim.AdamW(
            self._network.parameters(),
            lr=job.recipe.learning_rate,
            weight_decay=job.recipe.weight_decay,
        )
        self._step = 0
        self._validation_losses: list[float] = []
        self._best: Tensors = {}

    def run(self) -> str:
        """Leave the best weights in the network, and say what was chosen."""
        job, losses = self._job, self._validation_losses
        if job.resume.resumed:
            self._restore(job.resume.load())
        while len(losses) < job.recipe.epochs and self._stale_epochs() < PATIENCE:
            self._train_epoch(len(losses))
            logits = job.logits("Validating", job.split.validation)
            losses.append(_finite(objective(logits, job.labels(job.split.validation), 0)))
            if self._stale_epochs() == 0:
                self._best = job.classifier.weights()
            self._step = 0
            self._save()
        self._network.load_state_dict(self._best)
        kept = len(losses) - self._stale_epochs()
        return f"epoch {kept} of {len(losses)}, with a validation loss of {min(losses):.3f}"

    def _stale_epochs(self) -> int:
        losses = self._validation_losses
        return len(losses) - 1 - int(np.argmin(losses)) if losses else 0

    def _train_epoch(self, epoch: int) -> None:
        job = self._job
        rng = np.random.default_rng([job.recipe.seed, epoch])
        batches = job.batches(rng.permutation(job.split.fitting))
        if len(batches[-1]) < len(batches[0]):
            # A small last batch would upset batch normalisation.
            batches.pop()
        seeds = rng.integers(2**32, size=len(batches))
        streams = [job.classifier.pictures(job.images, batches[self._step :])]
        if job.outliers:
            drawn = np.resize(rng.permutation(job.outliers.distinct), np.shape(batches))
            streams.append(job.classifier.pictures(job.outliers, drawn[self._step :]))

        self._network.train()
        description = f"Epoch {epoch + 1} of {job.recipe.epochs}"
        with job.progress(description, len(batches) - self._step) as advance:
            for pictures in zip(*streams, strict=True):
                torch.manual_seed(int(seeds[self._step]))
                logits = job.classifier.run(torch.cat(pictures))
                loss = objective(logits, job.labels(batches[self._step]), job.recipe.outlier_weight)
                _finite(loss)
                self._optimizer.zero_grad()
                torch.autograd.backward(loss)
                self._optimizer.step()
                self._step += 1
                if job.resume.is_due():
                    self._save()
                advance()

    def _save(self) -> None:
        moments = {
            f"{parameter}.{name}": tensor
            for parameter, state in self._optimizer.state_dict()["state"].items()
            for name, tensor in state.items()
        }
        position = {
            "step": torch.tensor(self._step),
            "losses": torch.tensor(self._validation_losses, dtype=torch.float64),
        }
        weights = self._job.classifier.weights()
        self._job.resume.save(
            {"network": weights, "best": self._best, "optimizer": moments, "position": position}
        )

    def _restore(self, saved: dict[str, Tensors]) -> None:
        self._network.load_state_dict(saved["network"])
        self._best = saved.get("best", {})
        self._step = int(saved["position"]["step"])
        self._validation_losses.extend(saved["position"]["losses"].tolist())
        optimizer = self._optimizer.state_dict()
        for key, tensor in saved["optimizer"].items():
            parameter, _, name = key.partition(".")
            optimizer["state"].setdefault(int(parameter), {})[name] = tensor
        self._optimizer.load_state_dict(optimizer)


def _finite(loss: torch.Tensor) -> float:
    if not loss.isfinite():
        raise ModelError("Training diverged: the loss is not finite. Lower --learning-rate.")
    return loss.item()

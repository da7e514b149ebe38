"""What both training methods work with."""

from dataclasses import dataclass

import torch
from torch.nn.functional import cross_entropy

from ood_monitor.progress import Progress
from ood_monitor.training.classifier import Classifier
from ood_monitor.training.images import ImageSet, Rows, Split
from ood_monitor.training.recipe import Recipe
from ood_monitor.training.resume import ResumeFile


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    classifier: Classifier
    images: ImageSet
    split: Split
    outliers: ImageSet | None
    resume: ResumeFile
    progress: Progress

    def labels(self, rows: Rows) -> torch.Tensor:
        return torch.from_numpy(self.images.labels[rows])

    def batches(self, rows: Rows) -> list[Rows]:
        size = self.recipe.batch_size
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def logits(self, description: str, rows: Rows) -> torch.Tensor:
        batches, found = self.batches(rows), []
        with self.progress(description, len(batches)) as advance:
            for pictures in self.classifier.pictures(self.images, batches):
                found.append(self.classifier.infer(pictures))
                advance()
        return torch.cat(found)


def objective(logits: torch.Tensor, labels: torch.Tensor, outlier_weight: float) -> torch.Tensor:
    """Cross-entropy. Rows beyond the labels are outliers, whose target is the uniform distribution.

    Outlier exposure: Hendrycks, Mazeika and Dietterich, 2019, arXiv:1812.04606.
    """
    loss = cross_entropy(logits[: len(labels)], labels.to(logits.device))
    if len(outliers := logits[len(labels) :]):
        loss = loss - outlier_weight * outliers.log_softmax(dim=1).mean()
    return loss

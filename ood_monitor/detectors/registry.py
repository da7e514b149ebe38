"""The one place where a detector is added."""

from typing import Annotated

from pydantic import Field

from ood_monitor.detectors.classifier import Classifier
from ood_monitor.detectors.fault_head import FaultHead
from ood_monitor.detectors.knn import Knn
from ood_monitor.detectors.last_layer import McDropout, Vim
from ood_monitor.detectors.logits import Energy, Gen, MaxLogit, Msp
from ood_monitor.detectors.mahalanobis import Mahalanobis
from ood_monitor.detectors.point_encoder import PointEncoder

AnyDetector = Annotated[
    Mahalanobis
    | Knn
    | FaultHead
    | Msp
    | Energy
    | MaxLogit
    | Gen
    | Vim
    | McDropout
    | Classifier
    | PointEncoder,
    Field(discriminator="type"),
]

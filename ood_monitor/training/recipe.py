"""What a training run is asked to do. The defaults are the paper's."""

from typing import Literal

from pydantic import Field

from ood_monitor.schema import Schema


class Recipe(Schema):
    method: Literal["fine_tune", "probe"] = "fine_tune"
    epochs: int = Field(5, ge=1)
    batch_size: int = Field(64, ge=2)
    learning_rate: float = Field(1e-4, gt=0)
    weight_decay: float = Field(5e-4, ge=0)
    outlier_weight: float = Field(0.5, ge=0)
    seed: int = Field(42, ge=0, lt=2**32)

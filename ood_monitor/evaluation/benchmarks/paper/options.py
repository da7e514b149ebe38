"""What a camera benchmark is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from ood_monitor.features.camera.sources import TimmSource
from ood_monitor.training.recipe import Recipe

RESNET = TimmSource(
    model="resnet50.a1_in1k", taps=("layer1", "layer2", "layer3", "pooled", "logits")
)
DINOV2 = TimmSource(model="vit_base_patch14_dinov2.lvd142m", taps=("cls", "blocks.5", "blocks.11"))
CLIP = TimmSource(model="vit_base_patch16_clip_quickgelu_224.openai", taps=("pooled",))


@dataclass(frozen=True)
class CameraOptions:
    classifier: TimmSource
    """The weights that training starts from."""
    dinov2: TimmSource
    recipe: Recipe
    """Its seed is the first run's, and each further run takes the next."""
    runs: int = 1
    clip: TimmSource | None = None
    odin: bool = True
    views: int = 0
    """Of each picture, for test-time augmentation."""
    outliers: Path | None = None

    def recipes(self) -> list[Recipe]:
        first = self.recipe.seed
        return [self.recipe.model_copy(update={"seed": first + run}) for run in range(self.runs)]

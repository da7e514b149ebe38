"""`ood-monitor train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ood_monitor.errors import ConfigError


def train(
    data: Annotated[
        Path, Argument(help="A folder per class, or an .npz file with `images` and `labels`.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The checkpoint to write.")] = Path(
        "classifier.safetensors"
    ),
    model: Annotated[str, Option(help="A timm model's name.")] = "resnet50.a1_in1k",
    checkpoint: Annotated[
        Path | None, Option(help="Start from these weights, not the pretrained ones.")
    ] = None,
    size: Annotated[tuple[int, int], Option(help="The input's width and height.")] = (224, 224),
    probe: Annotated[bool, Option("--probe", help="Fit only the last layer.")] = False,
    outliers: Annotated[
        Path | None, Option(help="Images of none of the classes, for outlier exposure.")
    ] = None,
    outlier_weight: Annotated[float, Option(help="The weight of the outliers' loss.")] = 0.5,
    epochs: Annotated[int, Option(help="The most epochs to fine-tune for.")] = 5,
    batch_size: Annotated[int, Option(help="Labelled images in each step.")] = 64,
    learning_rate: Annotated[float, Option(help="AdamW's, in fine-tuning.")] = 1e-4,
    weight_decay: Annotated[float, Option(help="AdamW's, in fine-tuning.")] = 5e-4,
    seed: Annotated[int, Option(help="Fixes the split and the order of the images.")] = 42,
    force: Annotated[bool, Option("--force", help="Replace an existing checkpoint.")] = False,
) -> None:
    """Train a classifier for the scores that read logits. Repeat the command to resume it."""
    from pydantic import ValidationError

    from ood_monitor.cli.console import console, progress
    from ood_monitor.features.camera.sources import TimmSource
    from ood_monitor.training.recipe import Recipe

    try:
        source = TimmSource(model=model, checkpoint=checkpoint, size=size, taps=("logits",))
        recipe = Recipe(
            method="probe" if probe else "fine_tune",
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            outlier_weight=outlier_weight,
            seed=seed,
        )
    except ValidationError as error:
        fault = error.errors()[0]
        option = str(fault["loc"][0]).replace("_", "-")
        raise ConfigError(f"--{option}: {fault['msg']}, not {fault['input']}.") from None

    from ood_monitor.training.train import train_classifier

    trained = train_classifier(
        data, output, source, recipe, outliers=outliers, overwrite=force, progress=progress
    )
    repeats = f" Left out {trained.repeats} repeated images." if trained.repeats else ""
    console.print(
        f"{'Resumed training' if trained.resumed else 'Trained'} on {trained.device} with "
        f"{len(trained.classes)} classes, and kept {trained.kept}.{repeats}\n"
        f"Held-out accuracy: {trained.accuracy:.1%} of {trained.held_out} images.\n"
        f"Wrote {output}. Calibrate on drives that it was not trained on, "
        f"with this in the file given to --config:\n\n{trained.configuration()}",
        soft_wrap=True,
    )

"""Commands that read a recording: inspect and score."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.table import Column, Table

from ood_monitor.cli import options
from ood_monitor.cli.console import console, progress
from ood_monitor.files import require_free
from ood_monitor.words import counted

if TYPE_CHECKING:
    from ood_monitor.recordings.inspection import TopicReport


def inspect(drive: options.DriveArgument, as_json: options.AsJson = False) -> None:
    """Show what a recording holds, what is usable, and why the rest is not."""
    from ood_monitor.recordings.inspection import inspect_recording
    from ood_monitor.recordings.opening import open_recording

    recording = open_recording(drive)
    frames = sum(topic.messages for topic in recording.topics.values() if topic.kind)
    with progress("Decoding frames", frames) as advance:
        found = inspect_recording(recording, advance)
    if as_json:
        print(found.model_dump_json(indent=2))
        return
    for name, topic in found.topics.items():
        console.print(f"{name}  {topic.type}", style="bold" if topic.kind else "", soft_wrap=True)
        console.print(f"  {counted(topic.messages, 'message')}; {_contents(topic)}")
        for cause, invalid in topic.invalid.items():
            console.print(f"  {invalid.count:,} {cause}: {invalid.example}", style="red")
    if not any(topic.decoded for topic in found.topics.values()):
        console.print("It holds no usable camera or LiDAR frame.")
    elif not found.has_stamps:
        console.print("It has no stamps, so it counts as a drive of its own, at an assumed rate.")
    for note in found.notes:
        console.print(note)


def _contents(topic: "TopicReport") -> str:
    if not topic.kind:
        return f"not used: {topic.unusable}"
    parts = [counted(topic.decoded, f"usable {topic.kind} frame"), *topic.sizes]
    if topic.mean_points is not None:
        parts.append(f"{topic.mean_points:,} returns and {topic.mean_no_returns:,} no-returns each")
    if topic.has_intensity is False:
        parts.append("no intensity")
    if topic.rate_hz:
        parts.append(f"{topic.rate_hz:.3g} Hz")
    return ", ".join(parts)


def score(
    profile: options.ProfileArgument,
    drives: Annotated[
        list[str], typer.Argument(metavar="DRIVE...", help=f"Each is {options.DRIVE_KINDS}.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", dir_okay=False, help="The CSV file to write.")
    ],
    objects: Annotated[
        Path | None, typer.Option(dir_okay=False, help="A second CSV file, with a row per box.")
    ] = None,
    topic: options.Topics = None,
    force: options.Force = False,
) -> None:
    """Give every frame of some drives the verdict that the live nodes would."""
    from ood_monitor.evaluation.verdict_file import score_to_csv
    from ood_monitor.profile.storage import load_profile

    files = [output, objects] if objects else [output]
    for file in files:
        require_free(file, overwrite=force)
    scored = score_to_csv(
        load_profile(profile),
        drives,
        output,
        topics=options.pairs(topic, "--topic", "SENSOR=TOPIC"),
        objects=objects,
        overwrite=force,
        progress=progress,
    )
    statuses = ("ok", "borderline", "ood", "invalid")
    table = Table(
        Column("Drive", overflow="fold"),
        Column("Sensor", overflow="fold"),
        *(Column(title, justify="right", no_wrap=True) for title in (*statuses, "In alarm")),
        Column("Main cause", overflow="fold"),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    for (drive, sensor), tally in scored.tallies.items():
        counts = (
            f"{count:,}" for count in (*(tally.statuses[s] for s in statuses), tally.in_alarm)
        )
        table.add_row(drive, sensor, *counts, *(cause for cause, _ in tally.causes.most_common(1)))
    console.print(table)
    for note in scored.notes:
        console.print(note)
    console.print(f"Wrote {' and '.join(map(str, files))}", soft_wrap=True)

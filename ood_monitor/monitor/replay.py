"""Verdicts for a recording, from the monitors that the live nodes run."""

from collections.abc import Iterator, Mapping, Sequence

from ood_monitor.errors import RecordingError
from ood_monitor.monitor.monitor import Monitor
from ood_monitor.monitor.objects import ObjectMonitor, SceneVerdict
from ood_monitor.monitor.verdict import Verdict
from ood_monitor.parallel import ordered_map
from ood_monitor.profile.profile import Profile
from ood_monitor.recordings.boxes import NumberedSweep, matched_boxes
from ood_monitor.recordings.opening import require_sensors
from ood_monitor.recordings.recording import Recording
from ood_monitor.recordings.rig import Sensor, named_sensors, topics_by_sensor


def sensors_on_topics(
    profile: Profile, topics: Mapping[str, str], recordings: Sequence[Recording]
) -> dict[str, Sensor]:
    """The profile's sensors, with some moved to other topics of these recordings."""
    moved = named_sensors(topics, recordings)
    for name, sensor in moved.items():
        if sensor.kind != (kind := profile.sensor(name).kind):
            raise RecordingError(f"{sensor.topics[0]} is a {sensor.kind}, and {name} is a {kind}.")
    return {**profile.sensors, **moved}


def require_topics(sensors: Mapping[str, Sensor], recording: Recording) -> dict[str, str]:
    """The topic of each sensor in the recording, which must have at least one of them."""
    require_sensors(recording)
    if topics := topics_by_sensor(sensors, recording):
        return topics
    wanted = ", ".join(f"{name} ({sensor.topics[0]})" for name, sensor in sensors.items())
    found = ", ".join(name for name, topic in recording.topics.items() if topic.kind)
    raise RecordingError(
        f"{recording.path} has none of the profile's sensors: {wanted}. It has {found}. "
        "Say which is which with --topic SENSOR=TOPIC."
    )


def replay(recording: Recording, monitors: Mapping[str, Monitor]) -> Iterator[Verdict]:
    """Judge every frame on the topics that `monitors` is keyed by, each from a fresh state."""
    for monitor in monitors.values():
        monitor.reset()
    for sample, reading in ordered_map(
        lambda sample: (sample, monitors[sample.topic].read(sample.decode)),
        recording.samples(list(monitors)),
    ):
        yield monitors[sample.topic].judge(reading, sample.stamp_ns)


def replay_objects(
    recording: Recording, topic: str, source: str, monitor: ObjectMonitor
) -> Iterator[SceneVerdict]:
    """Judge every box message of `source` against the sweeps on `topic`."""
    return ordered_map(
        lambda m: monitor.judge(m.decoder(NumberedSweep.decode), m.boxes, m.stamp_ns),
        matched_boxes(recording, topic, source, monitor.period_s),
    )

import numpy as np
import pytest
import yaml
from rosbags.highlevel import AnyReader
from rosbags.interfaces import QosDurability
from support import bags, messages

from ood_monitor.errors import InvalidFrameError, OutputError
from ood_monitor.recordings.opening import open_recording
from ood_monitor.recordings.writing import BagWriter, convert_recording
from ood_monitor.sensors.frames import Picture, Sweep
from ood_monitor.sensors.messages import frame_fingerprint

RGB, POINTS = messages.scene_pixels(), messages.scene_points()


def summary(recording):
    def decoded(sample):
        try:
            return frame_fingerprint(sample.decode())
        except InvalidFrameError as error:
            return error.cause

    sensors = [name for name, topic in recording.topics.items() if topic.kind]
    return [
        (sample.topic, sample.stamp_ns, sample.received_ns, sample.fingerprint(), decoded(sample))
        for sample in recording.samples(sensors)
    ]


def convert(source, output):
    recording, ticks = open_recording(source), []
    convert_recording(recording, output, lambda: ticks.append(1))
    assert len(ticks) == sum(topic.messages for topic in recording.topics.values())
    return recording, open_recording(output)


@pytest.mark.parametrize(
    "frame",
    [
        Picture(RGB[::2, ::-1]),
        Picture(RGB.astype(np.uint16) * 200),
        Sweep(POINTS, no_returns=5),
        Sweep(POINTS * np.float32([1, 1, 1, 0]), has_intensity=False),
        Sweep(POINTS[:0]),
    ],
)
def test_a_frame_comes_back_as_it_was_written(frame, tmp_path):
    with BagWriter(tmp_path / "bag") as writer:
        writer.write_frame("/sensor", frame, bags.START_NS + 7, "base")
    [sample] = open_recording(tmp_path / "bag").samples(["/sensor"])
    assert sample.stamp_ns == sample.received_ns == bags.START_NS + 7
    np.testing.assert_equal(vars(sample.decode()), vars(frame))


def test_the_bag_is_a_standard_one_and_keeps_its_flags(tmp_path):
    with BagWriter(tmp_path / "bag", has_stamps=False) as writer:
        writer.write_frame("/cam", Picture(RGB), 5, "camera")
    metadata = yaml.safe_load((tmp_path / "bag/metadata.yaml").read_text())
    information = metadata["rosbag2_bagfile_information"]
    assert (information["version"], information["storage_identifier"]) == (8, "mcap")
    for path in (tmp_path / "bag", tmp_path / "bag/bag.mcap"):
        recording = open_recording(path)
        assert (recording.has_stamps, recording.has_topic_names) == (False, True)


def test_a_failure_leaves_nothing_and_existing_files_stay(tmp_path):
    with pytest.raises(KeyboardInterrupt), BagWriter(tmp_path / "bag"):
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "mine.txt").write_text("mine")
    for taken in (tmp_path, tmp_path / "mine.txt"):
        with pytest.raises(OutputError, match="already"), BagWriter(taken):
            pass
    assert (tmp_path / "mine.txt").read_text() == "mine"


def test_a_converted_folder_has_the_same_frames_and_the_same_damage(tmp_path):
    folder = tmp_path / "drive"
    folder.mkdir()
    for index in range(12):
        jpeg = messages.file_bytes(messages.scene_pixels(seed=index), ".jpg")
        (folder / f"{index}.jpg").write_bytes(jpeg[:900] if index == 1 else jpeg)
        np.save(folder / f"{index}.npy", messages.scene_points(seed=index))
    (folder / "2.npy").write_text("damaged")
    source, converted = convert(folder, tmp_path / "bag")
    assert summary(converted) == summary(source)
    assert [row[-1] for row in summary(source)].count("malformed") == 2
    assert (converted.has_stamps, converted.has_topic_names) == (False, False)


def test_a_converted_ros1_bag_keeps_its_other_topics_and_their_latching(tmp_path):
    entries = bags.drive()
    path = bags.write_ros1(tmp_path / "old.bag", entries, latched=["/chatter"])
    source, converted = convert(path, tmp_path / "new")
    assert summary(converted) == summary(source)
    with AnyReader([tmp_path / "new"]) as reader:
        assert [data for _, _, data in reader.messages()] == [messages.cdr(e[2]) for e in entries]
        [qos] = reader.topics["/chatter"].connections[0].ext.offered_qos_profiles
    assert qos.durability == QosDurability.TRANSIENT_LOCAL


def test_a_type_that_cannot_be_parsed_spares_the_other_topics(tmp_path):
    path = bags.write_ros1(tmp_path / "old.bag", bags.drive())
    path.write_bytes(path.read_bytes().replace(b"=string data", b"=!tring dat!"))
    recording = open_recording(path)
    convert_recording(recording, tmp_path / "new", lambda: None)
    assert summary(open_recording(tmp_path / "new")) == summary(recording)
    assert recording.notes[0].startswith("/chatter is left out")


@pytest.mark.parametrize(
    "name", ["ouster_ros1_profile", "rosbag2_formats/mcap/cdr_test", "rosbag2_formats/mcap/talker"]
)
def test_another_library_reads_every_message_of_a_converted_real_bag(name, real_data, tmp_path):
    source, converted = convert(real_data / "bags" / name, tmp_path / "new")
    assert summary(converted) == summary(source)
    with AnyReader([tmp_path / "new"]) as reader:
        read = [reader.deserialize(data, c.msgtype) for c, _, data in reader.messages()]
    assert len(read) == sum(topic.messages for topic in source.topics.values())

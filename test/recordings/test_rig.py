import pytest
from support.fleet import START_NS, pictures, write_folder

from ood_monitor.errors import RecordingError
from ood_monitor.recordings.opening import open_recording
from ood_monitor.recordings.rig import find_sensors, named_sensors, topics_by_sensor
from ood_monitor.recordings.writing import BagWriter
from ood_monitor.sensors.frames import Picture


@pytest.fixture
def bag(tmp_path):
    def write(*topics):
        path = tmp_path / f"bag{len(list(tmp_path.iterdir()))}"
        with BagWriter(path) as writer:
            for topic in topics:
                writer.write_frame(topic, Picture(pictures(0, 1)[0]), START_NS, "camera")
        return open_recording(path)

    return write


def test_a_lone_camera_is_one_sensor_whatever_holds_it(bag, tmp_path):
    folder = open_recording(write_folder(tmp_path / "pictures", pictures(0, 2)))
    recordings = [folder, bag("/new/image"), bag("/new/image"), bag("/old/image")]
    sensors = find_sensors([[recording] for recording in recordings])
    assert list(sensors) == ["camera"]
    assert sensors["camera"].topics[0] == "/new/image"
    assert all(topics_by_sensor(sensors, recording) for recording in recordings)


def test_a_camera_recorded_raw_and_compressed_is_one_sensor(bag):
    recording = bag("/image", "/image/compressed")
    assert topics_by_sensor(find_sensors([[recording]]), recording) == {"camera": "/image"}


def test_several_cameras_are_named_by_what_differs(bag):
    front, rear = "/sensing/camera/front/image_raw", "/sensing/camera/rear/image_raw"
    one_bag_each = [bag(front), bag(rear)]
    for drive in ([bag(front, rear)], one_bag_each):
        sensors = find_sensors([drive])
        assert {n: s.topics for n, s in sensors.items()} == {
            "camera_front": (front,),
            "camera_rear": (rear,),
        }
    assert topics_by_sensor(sensors, one_bag_each[1]) == {"camera_rear": rear}


def test_a_sensor_asked_for_by_topic_is_no_other_topic(bag):
    sensors = named_sensors({"front": "front"}, [bag("/front")])
    assert topics_by_sensor(sensors, bag("/rear")) == {}
    with pytest.raises(RecordingError, match=r"/side.*Sensor topics: /front"):
        named_sensors({"side": "/side"}, [bag("/front")])

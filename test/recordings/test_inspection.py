import json
from dataclasses import replace

from support import bags, messages

from ood_monitor.recordings.inspection import inspect_recording
from ood_monitor.recordings.opening import open_recording


def test_the_report_says_what_is_usable_and_why_the_rest_is_not(tmp_path):
    entries = bags.drive()
    entries[3] = (*entries[3][:2], replace(entries[3][2], height=49))
    entries[4] = (*entries[4][:2], messages.cloud(messages.scene_points(0)))
    recording = open_recording(bags.write_mcap(tmp_path / "b.mcap", entries))
    topics = json.loads(inspect_recording(recording).model_dump_json())["topics"]
    camera, lidar, text = topics["/cam"], topics["/top"], topics["/chatter"]
    assert (camera["messages"], camera["decoded"], camera["rate_hz"]) == (5, 4, 10)
    assert camera["sizes"] == {"64x48": 4}
    assert camera["invalid"]["malformed"]["count"] == 1
    assert (lidar["kind"], lidar["decoded"], lidar["mean_points"]) == ("lidar", 4, 24)
    assert list(lidar["invalid"]) == ["empty"]
    assert (text["type"], text["messages"], text["decoded"]) == ("std_msgs/msg/String", 5, 0)
    assert text["unusable"]


def test_a_recorded_overlay_of_the_monitor_is_no_second_camera(tmp_path):
    overlay = "/ood_monitor/camera/overlay"
    entries = bags.drive()
    entries += [(overlay, *rest) for topic, *rest in entries if topic == "/cam"]
    topics = open_recording(bags.write_mcap(tmp_path / "b.mcap", entries)).topics
    assert (topics["/cam"].kind, topics[overlay].kind) == ("camera", None)

import csv
import random
import sys
import tracemalloc

import numpy as np
import pytest
from support.fleet import DCT_YAML
from support.pug_replica import grid, png, write_shards, write_tarball

from ood_monitor.errors import RecordingError
from ood_monitor.profile.storage import load_profile
from ood_monitor.recordings.bag_recording import deserialize_sensor
from ood_monitor.recordings.datasets.pug import TOPIC, convert_pug
from ood_monitor.recordings.datasets.pug_split import split_pug
from ood_monitor.recordings.labels import read_labels
from ood_monitor.recordings.opening import open_recording
from ood_monitor.sensors.messages import COMPRESSED_IMAGE

TABLE = grid(renders=24)
TINY = grid("ABC", "ab", 4)


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.glob("*/*")}


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pug")
    convert_pug(write_tarball(folder, TABLE), folder / "bags")
    return folder / "bags"


@pytest.fixture
def pyarrow():
    return pytest.importorskip("pyarrow")


def test_each_stream_holds_its_files_untouched_with_their_classes(bags):
    for name, rows in split_pug(TABLE).streams.items():
        bag = open_recording(bags / name)
        assert (bag.is_stills, bag.has_stamps) == (True, False)
        samples = list(bag.samples([TOPIC]))
        messages = [deserialize_sensor(sample.serialize(), COMPRESSED_IMAGE) for sample in samples]
        assert [bytes(message.data) for message in messages] == [png(TABLE[row]) for row in rows]
        labels = read_labels(bag, TOPIC, np.array([sample.received_ns for sample in samples]))
        assert list(labels) == [TABLE[row].animal for row in rows]


def test_shards_in_another_order_give_the_same_bytes(bags, tmp_path, pyarrow):
    shuffled = random.Random(0).sample(TABLE, len(TABLE))
    convert_pug(write_shards(tmp_path / "hub", shuffled), tmp_path / "bags")
    assert contents(tmp_path / "bags") == contents(bags)


def test_calibration_counts_stills_uses_classes_and_flags_new_worlds(bags, tmp_path, command):
    config, profile, scores = (tmp_path / name for name in ("c.yaml", "profile", "scores.csv"))
    config.write_text(DCT_YAML.replace("mahalanobis,", "mahalanobis, form: class_conditional,"))
    command("calibrate", bags / "fitting", bags / "calibration", "--config", config, "-o", profile)
    assert load_profile(profile).contents.unit == "frame"

    command("score", profile, bags / "test", bags / "covariate", "-o", scores)
    rows = list(csv.DictReader(scores.read_text("utf-8-sig").splitlines()))
    test, covariate = (
        np.mean([row["status"] == "ood" for row in rows if row["drive"] == str(bags / name)])
        for name in ("test", "covariate")
    )
    assert test < 0.2 < 0.8 < covariate


def test_the_command_reports_the_split_and_says_that_it_is_not_the_benchmarks(tmp_path, command):
    write_tarball(tmp_path / "download", [*TINY, TINY[0]])
    said = command("convert", "pug", tmp_path / "download", "-o", tmp_path / "bags", "--seed", 0)
    assert "fitting 4 calibration 1 test 3 covariate 8 semantic 4 combined 4" in said
    assert "With seed 0, 2 of 3 animals and 1 of 2 worlds are known" in said
    assert "repeats of an earlier render: 1." in said
    assert "not the benchmark's" in said


def test_the_table_is_read_by_header_under_any_name(tmp_path):
    root = write_tarball(tmp_path, TINY)
    convert_pug(root, tmp_path / "before")
    labels = root / "labels_pug_animal.csv"
    lines = [f",{','.join(line.split(',')[::-1])}" for line in labels.read_text().splitlines()]
    labels.rename(root / "Labels.CSV").write_text("\r\n".join(lines), "utf-8-sig")
    convert_pug(root, tmp_path / "after")
    assert contents(tmp_path / "after") == contents(tmp_path / "before")


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("camera_yaw", "yaw", "it lacks camera_yaw"),
        (",0.7,", ",big,", "line 2: a row needs"),
        (",0.7,", ",nan,", "line 2: a row needs"),
        (",0,Default", "", "line 2: a row needs"),
        ("000003.png", "gone.png", r"gone\.png.*unpacked in full"),
        ("000003.png", "../../outside.png", "not inside"),
    ],
)
def test_a_bad_table_is_refused_before_anything_is_written(tmp_path, old, new, problem):
    labels = write_tarball(tmp_path, TINY) / "labels_pug_animal.csv"
    labels.write_text(labels.read_text().replace(old, new, 1))
    with pytest.raises(RecordingError, match=problem):
        convert_pug(labels.parent, tmp_path / "bags")
    assert not (tmp_path / "bags").exists()


def test_a_folder_without_a_table_or_with_two_is_refused(tmp_path):
    with pytest.raises(RecordingError, match="is not PUG: Animals"):
        convert_pug(tmp_path, tmp_path / "bags")
    (write_tarball(tmp_path, TINY) / "mine.csv").touch()
    with pytest.raises(RecordingError, match="Leave only the label table"):
        convert_pug(tmp_path, tmp_path / "bags")


def test_a_cut_shard_is_named_and_so_is_a_missing_library(tmp_path, monkeypatch, pyarrow):
    shard = max(write_shards(tmp_path / "hub", TINY).rglob("*.parquet"))
    shard.write_bytes(shard.read_bytes()[:-100])
    with pytest.raises(RecordingError, match=shard.name):
        convert_pug(tmp_path / "hub", tmp_path / "bags")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(RecordingError, match="setup datasets`, or: pip install pyarrow"):
        convert_pug(tmp_path / "hub", tmp_path / "bags")


@pytest.mark.parametrize("write", [write_tarball, write_shards])
def test_a_stream_is_never_held_in_memory(tmp_path, write, bags, pyarrow):
    root = write(tmp_path / "download", grid("AB", "ab", 48), side=320)
    tracemalloc.start()
    convert_pug(root, tmp_path / "bags")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < (tmp_path / "bags/covariate/covariate.mcap").stat().st_size * 0.7

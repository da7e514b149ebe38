import sys
from types import SimpleNamespace

import numpy as np
import pytest
from torchvision import datasets

from ood_monitor.calibration.table import FeatureTable
from ood_monitor.errors import ConfigError, OutputError, RecordingError
from ood_monitor.evaluation.benchmarks.paper.cifar import split_cifar
from ood_monitor.evaluation.benchmarks.paper.cifar_files import FILES, read_cifar
from ood_monitor.evaluation.benchmarks.paper.facts import AUROCS
from ood_monitor.evaluation.benchmarks.paper.results import Results
from ood_monitor.evaluation.benchmarks.paper.selection import Fusions
from ood_monitor.monitor.reading import Reading
from ood_monitor.progress import silent


def write_sets(folder, sizes=(360, 200, 40, 40)):
    """Tinted noise, in twelve classes so that their names sort otherwise than their numbers."""
    rng = np.random.default_rng(0)
    tints = rng.integers(150, size=(4, 12, 1, 1, 3))[[0, 0, 2, 3]]
    for name, size, tint in zip(FILES.values(), sizes, tints, strict=True):
        labels = np.array([0, 1, 2, 10, 11])[np.arange(size) % 5]
        images = rng.integers(100, size=(size, 32, 32, 3)) + tint[labels]
        np.savez(folder / name, images=images.astype(np.uint8), labels=labels)
    return folder


def test_the_twelve_methods_and_the_leak(tiny_networks, benchmark, tmp_path):
    printed = benchmark("cifar", write_sets(tmp_path), "-o", tmp_path / "out", "--size", 32)

    assert "360 of 50,000 training" in " ".join(printed.split())
    [run] = Results.model_validate_json((tmp_path / "out/metrics.json").read_text()).runs
    assert run.accuracy > 0.9
    assert run.headline == next(iter(run.choice.ranking))
    assert run.comparisons["methods"].scores.keys() == AUROCS[0].aurocs.keys()
    assert run.comparisons["methods"].scores["KNN"]["SVHN"].paper_auroc == 0.992
    alarms = {
        name: row["SVHN"].ours.false_alarms.value
        for name, row in run.comparisons["leak"].scores.items()
    }
    assert alarms["Mahalanobis"] < 0.15
    assert alarms["Mahalanobis, leaking"] > 0.3

    with pytest.raises(OutputError, match="already holds files"):
        benchmark("cifar", tmp_path, "-o", tmp_path / "out")


def test_the_data_may_come_from_the_environment(benchmark, tmp_path, monkeypatch):
    (tmp_path / "cifar").mkdir()
    monkeypatch.setenv("OOD_MONITOR_DATA", str(tmp_path))
    with pytest.raises(RecordingError, match="cifar holds neither"):
        benchmark("cifar", "-o", tmp_path / "out")


def test_a_missing_extra_is_named(benchmark, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pytorch_ood", None)
    with pytest.raises(ConfigError, match="setup benchmark`, or: pip install pytorch-ood"):
        benchmark("cifar", tmp_path, "-o", tmp_path / "out")


def test_the_split_uses_each_training_image_once():
    parts = split_cifar({"training": np.arange(3000), "test": np.arange(3000, 3010)}, seed=1)
    assert {name: len(rows) for name, rows in parts.items()} == {
        "fitting": 2000,
        "selection": 500,
        "calibration": 500,
        "test": 10,
    }
    assert sorted(np.concatenate(list(parts.values()))) == list(range(3010))


def test_the_choice_finds_the_telling_feature_and_reads_no_other_row():
    rng, labels, table = np.random.default_rng(0), np.arange(240) % 4, FeatureTable()
    for label in labels:
        features = dict(zip(("cls", "blocks.5", "blocks.11"), rng.normal(size=(3, 8)), strict=True))
        features["blocks.5"][label] += 8
        table.append(Reading(None, 0, {f"dinov2.{tap}": row for tap, row in features.items()}))
    # The table ends with the selection part, so reading a later row would fail.
    choice = Fusions(table, labels, np.arange(160)).choose(np.arange(160, 240), silent)
    assert all("Early" in name and auroc > 0.99 for name, auroc in choice.ranking.items())


def test_published_downloads_read_as_the_npz_files_do(tmp_path, monkeypatch):
    """torchvision accepts only the whole, real files, so its readers are replaced."""
    stills, sets = read_cifar(write_sets(tmp_path, (10, 8, 6, 4)))
    training, test, hundred, svhn = (dict(np.load(tmp_path / name)) for name in FILES.values())

    def giving(arrays):
        return SimpleNamespace(data=arrays["images"], targets=arrays["labels"].tolist())

    def reader(by_split):
        def read(folder, *, train):
            return giving(by_split[train])

        read.base_folder = ""
        return read

    channels_first = SimpleNamespace(
        data=svhn["images"].transpose(0, 3, 1, 2), labels=svhn["labels"]
    )
    monkeypatch.setattr(datasets, "CIFAR10", reader({True: training, False: test}))
    monkeypatch.setattr(datasets, "CIFAR100", reader({False: hundred}))
    monkeypatch.setattr(datasets, "SVHN", lambda folder, split: channels_first)
    published, their_sets = read_cifar(tmp_path / "published")

    np.testing.assert_equal(their_sets, sets)
    np.testing.assert_equal(published.labels, stills.labels)
    ours, theirs = ([d().pixels for d in s.pictures(s.rows)] for s in (stills, published))
    np.testing.assert_equal(theirs, ours)


def test_a_wrong_folder_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(RecordingError, match="nor an intact cifar-10-batches-py"):
        read_cifar(tmp_path)
    write_sets(tmp_path, (4, 4, 4, 4))
    np.savez(tmp_path / "svhn_test.npz", images=np.zeros((2, 8, 8, 3), "u1"), labels=[0, 1])
    with pytest.raises(RecordingError, match="must be 32×32×3"):
        read_cifar(tmp_path)
    (tmp_path / "svhn_test.npz").unlink()
    with pytest.raises(RecordingError, match=r"svhn_test\.npz"):
        read_cifar(tmp_path)

import numpy as np
import pytest
from support.pug_replica import grid, write_shards, write_tarball

from ood_monitor.errors import CalibrationError
from ood_monitor.evaluation.benchmarks.paper import pug
from ood_monitor.evaluation.benchmarks.paper.facts import AUROCS
from ood_monitor.evaluation.benchmarks.paper.results import Results
from ood_monitor.recordings.datasets.pug_forms import open_pug


def test_every_experiment_runs_and_meets_its_cited_figures(
    tiny_networks, weights, benchmark, tmp_path
):
    root = write_tarball(tmp_path, grid(renders=36))
    (root / "Goldfish/000000.png").write_bytes(b"cut short")
    outliers = np.random.default_rng(0).integers(256, size=(16, 32, 32, 3), dtype=np.uint8)
    np.savez(tmp_path / "outliers.npz", images=outliers)
    printed = benchmark(
        *("pug", root, "-o", tmp_path / "out", "--size", 32, "--odin", "--tta", 2),
        *("--outliers", tmp_path / "outliers.npz", "--clip", weights / "test_vit.safetensors"),
    )

    results = Results.model_validate_json((tmp_path / "out/metrics.json").read_text())
    assert not results.full_data_set
    for text in (printed, (tmp_path / "out/report.html").read_text()):
        assert "NOT THE FULL DATA SET" in text
        assert "215,040" in text
    [run] = results.runs
    assert sum(run.sizes.values()) == 7 * 4 * 36 - 1
    assert "Left out as unusable" in printed
    assert len(run.comparisons["mixes"].scores) == 11
    shown = {name: row for table in run.comparisons.values() for name, row in table.scores.items()}
    for table in AUROCS:
        for name, figures in table.aurocs.items() if table.benchmark == "pug" else ():
            assert tuple(cell.paper_auroc for cell in shown[name].values()) == figures

    def auroc(name):
        return [cell.ours.auroc.value for cell in shown[name].values()]

    assert min(auroc("DCT")) > 0.95
    assert auroc("MSP, exposed") != auroc("MSP") != auroc("MSP, augmented")
    [bound] = run.bounds
    assert bound.empirical < bound.bound < bound.empirical + bound.hoeffding_margin
    assert bound.units == run.sizes["test"]
    assert bound.empirical == shown[run.headline]["semantic"].ours.false_alarms.value


def test_both_forms_stream_the_same_pictures_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(pug, "_ROWS_AT_ONCE", 7)
    table, rows = grid(renders=2), np.arange(1, 56, 2)
    tarball, shards = (
        [decode().pixels for decode in pug._pictures(open_pug(write(tmp_path / name, table)), rows)]
        for name, write in (("tarball", write_tarball), ("shards", write_shards))
    )
    assert len(tarball) == len(rows)
    np.testing.assert_array_equal(tarball, shards)


def test_too_few_images_are_refused_before_any_network_runs(benchmark, tmp_path):
    root = write_tarball(tmp_path, grid(renders=4))
    with pytest.raises(CalibrationError, match="calibration part has 2 images"):
        benchmark("pug", root, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()

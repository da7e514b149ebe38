import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import average_precision_score, roc_auc_score
from support.fleet import DAY_NS, START_NS, pictures, strange_picture, write_bag, write_fleet
from typer.testing import CliRunner

from ood_monitor import Monitor
from ood_monitor.cli.main import app
from ood_monitor.errors import CalibrationError, ConfigError
from ood_monitor.evaluation.replays.evaluate import replay_all
from ood_monitor.evaluation.replays.metrics import measure
from ood_monitor.evaluation.report import Report, Section, write_report
from ood_monitor.schema import Schema

ODD_NAME = r"<script>alert(1)</script>$\x$"


def shifted_pictures(drive):
    """Clean for half a second, then strange, and damaged once."""
    return [*pictures(drive, 5, 0), *(strange_picture(100 * drive + n) for n in range(25)), b"cut"]


def write_shifted(folder, drives):
    return [
        write_bag(folder / f"odd{n}", shifted_pictures(n), START_NS + n * DAY_NS) for n in drives
    ]


@pytest.fixture(scope="module")
def evidence(small_fleet, tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    nominal, shifted = write_fleet(folder, range(40, 46)), write_shifted(folder, range(50, 53))
    arguments = [
        *("evaluate", small_fleet.file, "--nominal", *nominal, "--shift", f"odd={shifted[0]}"),
        *(*shifted[1:], f"{ODD_NAME}={folder}/odd*", "--fault", "low_light", "-o", folder / "out"),
    ]
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return folder / "out"


@pytest.fixture(scope="module")
def camera(evidence):
    return json.loads((evidence / "metrics.json").read_text())["sensors"]["camera"]


def test_the_metrics_are_those_of_the_monitors_verdicts(small_fleet, camera):
    def verdicts(frames):
        monitor = Monitor.load(small_fleet.profile)
        return [monitor.check(frame) for frame in frames]

    nominal = [v for n in range(40, 46) for v in verdicts(pictures(n, 10))]
    drives = [verdicts(shifted_pictures(n)) for n in range(50, 53)]
    shifted = [v for drive in drives for v in drive]
    truth = [0] * len(nominal) + [1] * len(shifted)
    fused = np.nan_to_num([v.score for v in nominal + shifted], posinf=1e30)
    alone = [v.detector_scores.get("distance", 1e30) for v in nominal + shifted]
    odd = camera["shifts"]["odd"]

    assert (odd["drives"], odd["frames"], odd["invalid_frames"]) == (3, 93, 3)
    assert odd["fused"]["auroc"]["value"] == pytest.approx(roc_auc_score(truth, fused))
    assert odd["fused"]["aupr"]["value"] == pytest.approx(average_precision_score(truth, fused))
    assert odd["detectors"]["distance"]["auroc"]["value"] == pytest.approx(
        roc_auc_score(truth, alone)
    )
    assert odd["fused"]["caught"]["value"] == pytest.approx(np.mean([v.flagged for v in shifted]))
    assert odd["fused"]["auroc"]["low"] <= odd["fused"]["auroc"]["value"]
    first_alarms = [[v.alarm for v in drive].index(True) for drive in drives]
    assert odd["delay"]["median_s"] == pytest.approx(0.1 * np.median(first_alarms))
    assert camera["nominal"]["flagged_pooled"] == pytest.approx(
        np.mean([v.flagged for v in nominal])
    )
    assert camera["nominal"]["certificate"]["outcome"] == "within_bound"


def test_a_pattern_and_a_list_give_the_same_drives(camera):
    assert camera["shifts"][ODD_NAME] == camera["shifts"]["odd"]


def test_a_fault_is_injected_at_every_severity(camera):
    assert list(camera["faults"]) == ["low_light:1", "low_light:2", "low_light:3"]
    strongest = camera["faults"]["low_light:3"]
    assert (strongest["drives"], strongest["fused"]["caught"]["value"]) == (6, 1)


@pytest.mark.parametrize(("drives", "outcome"), [(1, "above_bound"), (6, "refuted")])
def test_it_takes_several_drives_to_refute_a_certificate(small_fleet, tmp_path, drives, outcome):
    replays = replay_all(small_fleet.profile, write_shifted(tmp_path, range(60, 60 + drives)), {})
    assert measure(replays).sensors["camera"].nominal.certificate.outcome == outcome


def test_a_drive_that_fitted_cannot_evaluate(small_fleet, tmp_path):
    fitted = next(d for d in small_fleet.profile.contents.drives if d.fitted).recordings[0].name
    copy = shutil.copytree(fitted, tmp_path / "copy")
    for nominal, shifts in ([copy], {}), (write_fleet(tmp_path, [40]), {"x": [copy]}):
        with pytest.raises(CalibrationError, match="copy is the same drive as"):
            replay_all(small_fleet.profile, nominal, shifts)


def test_the_certifying_drives_are_said_to_be_no_new_check(small_fleet):
    records = small_fleet.profile.contents.drives
    paths = [small_fleet.file.parent / d.recordings[0].name for d in records if d.certified]
    evaluation = measure(replay_all(small_fleet.profile, paths, {}))
    claim = small_fleet.profile.certificate.sensors["camera"]
    assert evaluation.sensors["camera"].nominal.flagged_per_drive == pytest.approx(claim.empirical)
    assert "15 of the nominal drives made the certificate" in evaluation.notes[0]


def test_a_fault_for_another_kind_of_sensor_is_refused(small_fleet, tmp_path):
    with pytest.raises(ConfigError, match="dropout strikes none of camera"):
        replay_all(small_fleet.profile, write_fleet(tmp_path, [40]), {}, ["dropout"])


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


def test_the_report_needs_no_other_file_and_names_stay_text(evidence):
    page = (evidence / "report.html").read_text()
    tags = Tags(page).found
    assert "script" not in {tag for tag, _ in tags}
    links = [value for _, found in tags for key, value in found.items() if key in ("src", "href")]
    assert links
    assert all(link.startswith("data:") for link in links)
    order = [
        *("CERTIFIED", "Assumptions", "Provenance", "ROC curves", "Score distributions"),
        *("over time", "fault and severity", "score highest", "Feature map", "Fusion audit"),
    ]
    assert sorted(order, key=page.index) == order


PROBE = """<script>onload = () => document.title = JSON.stringify({
  images: document.images.length,
  broken: [...document.images].filter(image => !image.naturalWidth).length,
  overflow: document.documentElement.scrollWidth - innerWidth,
  named: document.body.innerText.includes("<script>alert(1)"),
})</script>"""


needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")


def browse(page, action):
    quiet = "background-networking", "component-update", "sync", "quic", "gpu"
    command = [
        *("chromium", "--headless", "--no-first-run", f"--user-data-dir={page.parent / 'user'}"),
        *(f"--disable-{feature}" for feature in quiet),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        *(action, page.as_uri()),
    ]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout


def printed_pages(page):
    browse(page, f"--print-to-pdf={page.with_suffix('.pdf')}")
    return page.with_suffix(".pdf").read_bytes().count(b"/Type /Page\n")


@needs_chromium
def test_the_report_renders_and_prints_in_a_browser(evidence, tmp_path):
    page = tmp_path / "probed.html"
    page.write_text((evidence / "report.html").read_text() + PROBE)
    shown = json.loads(re.search("<title>(.*)</title>", browse(page, "--dump-dom"))[1])
    assert (shown["broken"], shown["named"]) == (0, True)
    assert shown["images"] > 15
    assert shown["overflow"] <= 0
    assert printed_pages(page) > 3


@needs_chromium
def test_a_tall_figure_prints_on_one_page(tmp_path):
    figure = Figure((9, 14))
    figure.subplots()
    write_report(Report("Tall", "", [Section("Drives", figure=figure)], Schema()), tmp_path / "out")
    assert printed_pages(tmp_path / "out/report.html") == 1

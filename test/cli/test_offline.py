import csv
import json
import shutil
import subprocess
import sys

import pytest
from support.fleet import (
    DCT_YAML,
    START_NS,
    pictures,
    strange_picture,
    write_bag,
    write_fleet,
    write_folder,
)
from typer.testing import CliRunner

from ood_monitor import Monitor
from ood_monitor.cli.main import app
from ood_monitor.errors import OutputError
from ood_monitor.profile.storage import load_profile
from ood_monitor.words import at_most


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def words(*arguments):
    return " ".join(run(*arguments).split())


def rows(file):
    return list(csv.DictReader(file.read_text().splitlines()))


def test_few_drives_say_that_alpha_is_not_assured(small_fleet, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    (tmp_path / "dct.yaml").write_text(DCT_YAML)
    command = (
        "calibrate",
        *small_fleet.drives[:3],
        "--config",
        tmp_path / "dct.yaml",
        "--alpha",
        0.1,
    )
    assert "α = 10% is not assured. A certificate needs 21 more drives" in words(*command)
    default = tmp_path / "ood_monitor" / "default.profile"
    assert json.loads(run("certificate", default, "--json"))["sensors"]["camera"]["bound"] is None
    assert "NOT CERTIFIED" in words("certificate", default)
    with pytest.raises(OutputError, match="--force"):
        run(*command)


def test_a_certificate_from_undated_clips_says_what_it_could_not_check(tmp_path):
    (tmp_path / "dct.yaml").write_text(DCT_YAML)
    clips = [write_folder(tmp_path / f"clip{n}", pictures(n, 4)) for n in range(24)]
    summary = words("calibrate", *clips, "--config", tmp_path / "dct.yaml", "-o", tmp_path / "p")
    for shown in (summary, words("certificate", tmp_path / "p")):
        assert "14 of the certifying drives have no time" in shown


def test_the_certificate_in_json_and_in_words(small_fleet):
    claim = json.loads(run("certificate", small_fleet.file, "--json"))["sensors"]["camera"]
    assert (claim["unit"], claim["units"], claim["confidence"]) == ("drive", 15, 0.95)
    shown = words("certificate", small_fleet.file, "--diagnostics")
    assert f"15 {claim['empirical']:.1%} {at_most(claim['bound'])}" in shown
    assert "Drives of about 1 s with a false alarm" in shown
    assert "by Brown" in shown


@pytest.mark.parametrize(
    ("bound", "shown"), [(0.10801, "10.9%"), (0.05, "5.0%"), (0.000011, "0.002%")]
)
def test_a_printed_bound_is_never_rounded_down(bound, shown):
    assert at_most(bound) == shown


def test_score_gives_the_verdicts_of_the_api(small_fleet, tmp_path, monkeypatch):
    frames = [*pictures(40, 10), *map(strange_picture, range(30))]
    write_folder(tmp_path / "[red] drive", frames)
    monkeypatch.chdir(tmp_path)
    assert "[red] drive" in words("score", small_fleet.file, "./[red] drive/", "-o", "out.csv")
    monitor = Monitor.load(small_fleet.file)
    for row, frame in zip(rows(tmp_path / "out.csv"), frames, strict=True):
        verdict = monitor.check(frame, int(row["stamp_ns"]))
        assert (row["drive"], row["sensor"]) == ("./[red] drive/", "camera")
        assert (row["status"], row["cause"]) == (verdict.status, verdict.cause)
        assert (float(row["score"]), float(row["p_value"])) == (verdict.score, verdict.p_value)
        assert row["alarm"] == str(verdict.alarm).lower()
    assert verdict.alarm


def test_a_damaged_message_gets_a_row_and_a_formula_stays_text(small_fleet, tmp_path, monkeypatch):
    write_bag(tmp_path / "=1+1", [b"cut", *pictures(40, 1)], START_NS)
    monkeypatch.chdir(tmp_path)
    run("score", small_fleet.file, "=1+1", "-o", "out.csv")
    damaged, _ = rows(tmp_path / "out.csv")
    assert (damaged["drive"], damaged["status"], damaged["cause"]) == (
        "'=1+1",
        "invalid",
        "malformed",
    )


def test_a_converted_drive_is_inspected_and_scored_like_its_source(small_fleet, tmp_path):
    folder, bag = write_folder(tmp_path / "folder", pictures(40, 5)), tmp_path / "bag"
    run("convert", folder, "-o", bag)
    [topic] = json.loads(run("inspect", bag, "--json"))["topics"].values()
    assert (topic["messages"], topic["decoded"]) == (5, 5)
    assert "5 usable camera frames, 32x32" in words("inspect", bag)
    run("score", small_fleet.file, folder, bag, "-o", tmp_path / "out.csv")
    scored = [row | {"drive": ""} for row in rows(tmp_path / "out.csv")]
    assert scored[:5] == scored[5:]


def test_certify_keeps_the_profile_as_it_was(small_fleet, tmp_path):
    file = shutil.copy(small_fleet.file, tmp_path / "rig")
    run("certify", file, *write_fleet(tmp_path, range(50, 70), frames=3))
    assert load_profile(file).certificate.sensors["camera"].units == 20
    assert load_profile(tmp_path / f"rig.{small_fleet.profile.id}").id == small_fleet.profile.id


def test_an_error_is_one_message_and_no_traceback(tmp_path):
    command = [sys.executable, "-m", "ood_monitor", "certificate", tmp_path / "absent"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("Error: There is no profile")


def test_help_loads_nothing_heavy():
    script = "import sys, ood_monitor.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "torch", "openvino", "rclpy", "pydantic"} & set(loaded)

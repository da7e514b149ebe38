import pytest

from ood_monitor.config import PRESETS, load_config
from ood_monitor.errors import ConfigError


def configured(tmp_path, content, **options):
    file = tmp_path / "config.yaml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(file=file, **options)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_fuses_several_detectors(preset):
    config = load_config(preset)
    assert len(config.camera.detectors) > 1
    assert len(config.lidar.detectors) > 1


def test_options_beat_the_file_which_beats_the_preset(tmp_path):
    config = configured(tmp_path, "alpha: 0.1\ndelta: 0.1\ncamera: {fusion: fisher}", delta=0.01)
    assert (config.alpha, config.delta, config.camera.fusion) == (0.1, 0.01, "fisher")
    assert config.camera.detectors == load_config().camera.detectors


def test_detectors_replace_those_of_the_preset(tmp_path):
    config = configured(tmp_path, "lidar: {detectors: {only: {type: knn, features: [sweep]}}}")
    assert list(config.lidar.detectors) == ["only"]


@pytest.mark.parametrize(
    "content",
    [
        "alpha: 1e-2",
        "\ufeffalpha: 0.01\r\ncamera:\r\n",
        "---\nalpha: '0.01'",
        "alpha: .01".encode("utf-16"),
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, content):
    assert configured(tmp_path, content) == load_config(alpha=0.01)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("alpah: 0.1", "alpah: unknown key. Did you mean 'alpha'"),
        ("alpha: 5", "alpha: .* 0.5, not 5"),
        ("alpha: .nan", "alpha: .*finite"),
        ("alpha: 0.1\nalpha: 0.2", "duplicate key"),
        ("camera: {fusion: fischer}", "'fisher'"),
        ("camera: {faults: [fogg]}", "Did you mean 'fog'"),
        ("lidar: {detectors: {a: {type: knn, features: [sweap]}}}", "Did you mean 'sweep'"),
        ("sensors: {front camera: /front}", "a name starts with a letter"),
        ("- alpha", "key: value"),
        ("alpha: " + "[" * 2000, "Cannot read"),
        ("#" * 200_000, "100,000 bytes"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named(tmp_path, content, message):
    with pytest.raises(ConfigError, match=message):
        configured(tmp_path, content)

"""A small nuScenes download, built around the real key frame and the real v1.0-mini tables.

Scenes, logs, samples, calibrations and classes are the real rows. The first key frame of
scene-0061 has the real sweep, its pose and its one real box, and the real images unless they are
shrunk. All other frames are noisy copies of it, and all other boxes are made up around its points.
"""

import json
import shutil
import zlib

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

VERSION = "v1.0-mini"
# Three logs. The last two scenes share theirs, by night, and scene-1094 is after rain.
SCENES = ("scene-0061", "scene-0103", "scene-1077", "scene-1094")
CAMERAS = tuple(
    f"CAM_{side}{turn}" for side in ("FRONT", "BACK") for turn in ("", "_LEFT", "_RIGHT")
)
LIDAR = "LIDAR_TOP"
REAL_STAMP = 1532402927647951
# Width, length and height. The detection task knows the first four classes, but not the others.
KNOWN = {
    "vehicle.car": (1.9, 4.6, 1.7),
    "human.pedestrian.adult": (0.7, 0.8, 1.8),
    "vehicle.truck": (2.5, 7.0, 2.8),
    "movable_object.barrier": (2.5, 0.5, 1.0),
}
UNKNOWN = {"movable_object.debris": (1.0, 1.3, 1.2), "animal": (0.5, 1.1, 0.7)}
SPEED_M_S = 5.0


def write_nuscenes(real_data, root, scenes=SCENES, samples=3, sweeps=2, boxes=6, shrink=10):
    """Each scene gets `samples` key frames, `sweeps` frames between two, and `boxes` in each.

    Images are `shrink` times smaller, and a copied sweep has half the points. Returns `root`.
    """
    replica = _Replica(real_data / "nuscenes", root, shrink)
    replica.tables["scene"] = [row for row in replica.tables["scene"] if row["name"] in scenes]
    every_sample, replica.tables["sample"] = replica.tables["sample"], []
    for scene in replica.tables["scene"]:
        own = [row for row in every_sample if row["scene_token"] == scene["token"]]
        own = _chained(sorted(own, key=lambda row: row["timestamp"])[:samples])
        scene.update(nbr_samples=len(own), last_sample_token=own[-1]["token"])
        replica.tables["sample"] += own
        for channel in (*CAMERAS, LIDAR, "RADAR_FRONT"):
            replica.add_channel(scene, own, channel, sweeps)
        for sample in own:
            replica.add_boxes(sample, boxes)
    replica.save()
    return root


def read_table(root, name):
    return json.loads((root / VERSION / f"{name}.json").read_text())


def write_table(root, name, rows):
    (root / VERSION / f"{name}.json").write_text(json.dumps(rows))


class _Replica:
    def __init__(self, real, root, shrink):
        self.root, self.shrink = root, shrink
        self.tables = {f.stem: json.loads(f.read_text()) for f in real.glob("tables_mini/*.json")}
        self.tables |= {"sample_data": [], "ego_pose": [], "sample_annotation": []}
        trimmed = real / "tables_trimmed"
        self.real_pose = json.loads((trimmed / "ego_pose.json").read_text())[0]
        [self.real_box] = json.loads((trimmed / "sample_annotation.json").read_text())
        self.files = {file.name.split("__")[1]: file for file in real.glob("keyframe/*")}
        self.points = np.fromfile(self.files[LIDAR], np.float32).reshape(-1, 5)
        size = (1600 // shrink, 900 // shrink)
        self.images = {
            name: cv2.resize(cv2.imread(str(self.files[name])), size, interpolation=cv2.INTER_AREA)
            for name in CAMERAS
        }
        for row in self.tables["calibrated_sensor"]:
            for line in row["camera_intrinsic"][:2]:
                line[:] = [number / shrink for number in line]
        self.lidar_at = {}

    def add_channel(self, scene, samples, channel, sweeps):
        [sensor] = [row for row in self.tables["sensor"] if row["channel"] == channel]
        [log] = [row for row in self.tables["log"] if row["token"] == scene["log_token"]]
        mount = next(
            row
            for row in self.tables["calibrated_sensor"]
            if row["sensor_token"] == sensor["token"]
        )
        # Each sensor fires a little before the LiDAR, by as much as in the real key frame.
        real = self.files.get(channel, self.files[LIDAR])
        lead = REAL_STAMP - int(real.name.split("__")[2].split(".")[0])
        ending = {"camera": "jpg", "lidar": "pcd.bin", "radar": "pcd"}[sensor["modality"]]
        rows = []
        for number, sample in enumerate(samples):
            # A sweep belongs to the sample that follows it.
            for before in range(sweeps if number else 0, -1, -1):
                stamp = sample["timestamp"] - lead - before * 500_000 // (sweeps + 1)
                folder = f"{'sweeps' if before else 'samples'}/{channel}"
                filename = f"{folder}/{log['logfile']}__{channel}__{stamp}.{ending}"
                is_real = sample["timestamp"] == REAL_STAMP and not before
                height, width = self._write_file(self.root / filename, channel, is_real)
                pose = self._add_pose(f"{channel}-{stamp}", stamp, samples[0]["timestamp"])
                rows.append(
                    {
                        "token": pose["token"],
                        "sample_token": sample["token"],
                        "ego_pose_token": pose["token"],
                        "calibrated_sensor_token": mount["token"],
                        "timestamp": stamp,
                        "fileformat": ending.removesuffix(".bin"),
                        "is_key_frame": not before,
                        "height": height,
                        "width": width,
                        "filename": filename,
                    }
                )
                if channel == LIDAR and not before:
                    self.lidar_at[sample["token"]] = mount, pose
        self.tables["sample_data"] += _chained(rows)

    def add_boxes(self, sample, count):
        if sample["timestamp"] == REAL_STAMP:
            self.tables["sample_annotation"].append(self.real_box)
        random = _random(sample["token"])
        distances = np.linalg.norm(self.points[:, :2], axis=1)
        above_road = self.points[(distances > 4) & (distances < 15) & (self.points[:, 2] > -1.2)]
        classes = [*KNOWN.items(), *UNKNOWN.items()]
        categories = {row["name"]: row["token"] for row in self.tables["category"]}
        for number in range(count):
            name, size = classes[number % len(classes)]
            center = random.choice(above_road)[:3].astype(float)
            for row in self.lidar_at[sample["token"]]:
                center = _rotation(row).apply(center) + row["translation"]
            token = f"{sample['token']}-{number}"
            half_yaw = random.uniform(0, np.pi)
            self.tables["instance"].append(
                {
                    "token": token,
                    "category_token": categories[name],
                    "nbr_annotations": 1,
                    "first_annotation_token": token,
                    "last_annotation_token": token,
                }
            )
            self.tables["sample_annotation"].append(
                self.real_box
                | {"token": token, "sample_token": sample["token"], "instance_token": token}
                | {"translation": center.tolist(), "size": size, "category_name": name}
                | {"rotation": [np.cos(half_yaw), 0.0, 0.0, np.sin(half_yaw)]}
            )

    def save(self):
        for folder in (VERSION, "maps"):
            (self.root / folder).mkdir()
        for name, rows in self.tables.items():
            write_table(self.root, name, rows)
        for row in self.tables["map"]:
            cv2.imwrite(str(self.root / row["filename"]), np.zeros((8, 8), np.uint8))

    def _add_pose(self, token, stamp, start):
        ahead = _rotation(self.real_pose).apply([SPEED_M_S * (stamp - start) / 1e6, 0, 0])
        place = (self.real_pose["translation"] + ahead).tolist()
        pose = self.real_pose | {"token": token, "timestamp": stamp, "translation": place}
        self.tables["ego_pose"].append(pose)
        return pose

    def _write_file(self, file, channel, is_real):
        """Returns the height and width, which are 0 but for a camera."""
        file.parent.mkdir(parents=True, exist_ok=True)
        random = _random(file.name)
        if channel not in self.files:
            file.touch()
        elif is_real and (channel == LIDAR or self.shrink == 1):
            shutil.copyfile(self.files[channel], file)
            return (900, 1600) if channel in CAMERAS else (0, 0)
        elif channel == LIDAR:
            points = self.points[random.random(len(self.points)) < 0.5]
            points[:, :3] += random.normal(0, 0.01, (len(points), 3))
            points.tofile(file)
        else:
            noisy = self.images[channel] + random.normal(0, 6, self.images[channel].shape)
            cv2.imwrite(str(file), noisy.clip(0, 255).astype(np.uint8))
            return noisy.shape[:2]
        return 0, 0


def _chained(rows):
    tokens = ["", *(row["token"] for row in rows), ""]
    return [row | {"prev": tokens[n], "next": tokens[n + 2]} for n, row in enumerate(rows)]


def _rotation(row):
    return Rotation.from_quat(np.roll(row["rotation"], -1))


def _random(name):
    return np.random.default_rng(zlib.crc32(name.encode()))

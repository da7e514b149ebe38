"""Middleware settings, as environment variables that are read when ROS starts."""

import os
import random
from pathlib import Path

LARGE_MESSAGES = Path(__file__).with_name("fastdds_large_messages.xml")
RECEIVER = Path(__file__).with_name("fastdds_receiver.xml")
RECEIVE_BUFFER_LIMIT = Path("/proc/sys/net/core/rmem_max")
USEFUL_RECEIVE_BUFFER = 4 * 2**20
# Fast DDS 3 renamed the variable.
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
WAYS_OFF_LOOPBACK = (
    *PROFILE_VARIABLES,
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS2_EASY_MODE",
    "CYCLONEDDS_URI",
)


def prepare_to_publish_frames() -> None:
    _use_unless_configured(LARGE_MESSAGES)


def prepare_to_receive_frames() -> None:
    """Take frames by UDP where the kernel can buffer a whole one, else by shared memory."""
    # A transport of our own would escape the interface list behind ROS_LOCALHOST_ONLY.
    if os.environ.get("ROS_LOCALHOST_ONLY") == "1" or not RECEIVE_BUFFER_LIMIT.exists():
        return
    if int(RECEIVE_BUFFER_LIMIT.read_text()) >= USEFUL_RECEIVE_BUFFER:
        _use_unless_configured(RECEIVER)


def isolate() -> None:
    """Keep this process and its children on loopback, in a domain of their own."""
    for name in (*WAYS_OFF_LOOPBACK, "ROS_LOCALHOST_ONLY"):
        os.environ.pop(name, None)
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    if "zenoh" in os.environ.get("RMW_IMPLEMENTATION", ""):
        os.environ["RMW_IMPLEMENTATION"] = "rmw_fastrtps_cpp"  # Zenoh heeds neither setting.
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    # Domains 215 to 232 lie above Linux's ephemeral ports, and 1 to 101 below them.
    domains = {*range(30, 102), *range(215, 232)} - {int(os.environ.get("ROS_DOMAIN_ID") or 0)}
    os.environ["ROS_DOMAIN_ID"] = str(random.SystemRandom().choice(sorted(domains)))


def _use_unless_configured(profile: Path) -> None:
    if not any(os.environ.get(name) for name in PROFILE_VARIABLES):
        os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(profile)))

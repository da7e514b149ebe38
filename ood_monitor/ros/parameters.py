"""Declaring parameters, and reading the profile that one of them names."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor
from rclpy.node import Node

from ood_monitor.errors import ProfileError
from ood_monitor.files import default_profile_path
from ood_monitor.profile.profile import Profile
from ood_monitor.profile.storage import load_profile
from ood_monitor.ros.health import Condition

Value = TypeVar("Value", str, bool)

MAX_SECONDS = 3600.0


def fixed(node: Node, name: str, default: Value, description: str) -> Value:
    """A read-only parameter."""
    if not node.has_parameter(name):
        descriptor = ParameterDescriptor(description=description, read_only=True)
        node.declare_parameter(name, default, descriptor)
    return type(default)(node.get_parameter(name).value)


def seconds(node: Node, name: str, default: float, description: str) -> Callable[[], float]:
    """A duration that can be changed while the node runs. Call the result to read it."""
    if not node.has_parameter(name):
        limits = [FloatingPointRange(from_value=0.0, to_value=MAX_SECONDS)]
        descriptor = ParameterDescriptor(description=description, floating_point_range=limits)
        node.declare_parameter(name, min(default, MAX_SECONDS), descriptor)
    return lambda: node.get_parameter(name).get_parameter_value().double_value


def undeclared(node: Node) -> list[tuple[str, str]]:
    """The owner and the rest of each `OWNER.NAME` that was given, and that nothing reads."""
    names = (
        name.partition(".") for name in node._parameter_overrides if not node.has_parameter(name)
    )
    return [(owner, rest) for owner, _, rest in names if rest and owner != "qos_overrides"]


class ProfileFile:
    """The file that a node's `profile` parameter names."""

    def __init__(self, node: Node) -> None:
        name = fixed(node, "profile", "", "The profile's file. Empty: where `calibrate` writes.")
        self._path = Path(name).expanduser() if name else default_profile_path()
        self._version_read: tuple[int, ...] | None = None

    def has_changed(self) -> bool:
        """Since it was last read."""
        return self._version() != self._version_read

    def read(self) -> Profile | Condition:
        self._version_read = self._version()
        try:
            return load_profile(self._path)
        except ProfileError as error:
            if not self._version_read:
                return Condition("unmonitored", "no_profile", str(error))
            remedy = f"Make a new one with: ood-monitor calibrate DRIVE... -o {self._path} --force"
            return Condition("unmonitored", "bad_profile", f"{error} {remedy}")

    def _version(self) -> tuple[int, ...]:
        try:
            status = self._path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_ctime_ns

"""A consumer of verdicts and of the alarm, as any other node could be."""

from collections.abc import Callable, Iterable
from functools import partial

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from ood_monitor.ros import interface

Values = dict[str, str]


class Listener(Node):
    def __init__(
        self,
        namespace: str,
        sensors: Iterable[str],
        on_verdict: Callable[[str, float, Values], None],
        on_alarm: Callable[[dict[str, Values]], None],
    ) -> None:
        super().__init__("listener", namespace=namespace, start_parameter_services=False)
        self._on_verdict, self._on_alarm = on_verdict, on_alarm
        self._first_stamp_s: float | None = None
        self.create_subscription(DiagnosticArray, interface.ALARM, self._alarm, interface.LATCHED)
        self._topics = {sensor: interface.verdict_topic(sensor) for sensor in sensors}
        for sensor, topic in self._topics.items():
            callback = partial(self._verdict, sensor)
            self.create_subscription(DiagnosticArray, topic, callback, interface.VERDICTS)

    @property
    def connected(self) -> bool:
        return all(map(self.count_publishers, self._topics.values()))

    def _verdict(self, sensor: str, message: DiagnosticArray) -> None:
        stamp_s = message.header.stamp.sec + message.header.stamp.nanosec / 1e9
        self._first_stamp_s = min(self._first_stamp_s or stamp_s, stamp_s)
        values = interface.values_of(message.status[0])
        self._on_verdict(sensor, stamp_s - self._first_stamp_s, values)

    def _alarm(self, message: DiagnosticArray) -> None:
        self._on_alarm({each.hardware_id: interface.values_of(each) for each in message.status})

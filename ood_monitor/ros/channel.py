"""One sensor inside a monitor node: its model, its thread and its topics."""

import threading
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node

from ood_monitor.errors import InvalidFrameError
from ood_monitor.features.camera.setup import CameraSetup
from ood_monitor.monitor.monitor import Monitor
from ood_monitor.profile.profile import Profile, SensorProfile, objects_of
from ood_monitor.recordings.bag_recording import deserialize_sensor
from ood_monitor.recordings.bags.serialization import standard_types
from ood_monitor.ros import interface, parameters
from ood_monitor.ros.backlog import Arrival, Backlog
from ood_monitor.ros.health import INACTIVE, Condition, Watchdog
from ood_monitor.ros.objects import ObjectChannel
from ood_monitor.ros.overlay import Overlay
from ood_monitor.ros.subscriber import SensorSubscriber
from ood_monitor.sensors.frames import Frame, Picture, Sweep
from ood_monitor.sensors.messages import decode_message, stamp_ns

STALE_AFTER_S = 0.6
STALE_AFTER_PERIODS = 3
LOAD_RETRY_S = 5.0

LOADING = Condition("starting", "loading", "The model is loading.")

# The second sensor then finds the networks that the first has compiled.
_one_load_at_a_time = threading.Lock()


class Channel:
    """The node's thread receives and reports. The channel's own thread loads and judges."""

    def __init__(
        self, node: Node, profile: Profile, name: str, prefix: str, changed: Callable[[], None]
    ) -> None:
        self._node, self._profile, self._name, self._changed = node, profile, name, changed
        sensor = profile.sensors[name]
        topic = parameters.fixed(
            node, f"{name}.topic", "", "The input topic. Empty: the one seen at calibration."
        )
        self._stale_after_s = parameters.seconds(
            node,
            f"{name}.stale_after_s",
            max(STALE_AFTER_S, STALE_AFTER_PERIODS * sensor.period_s),
            "No frame for this long makes the sensor stale.",
        )
        self._stalled_after_s = parameters.seconds(
            node, f"{name}.stalled_after_s", 0.9, "A frame unjudged for this long is an alarm."
        )
        max_backlog_s = parameters.seconds(
            node, f"{name}.max_backlog_s", 0.5, "Once a frame waits this long, skip to the newest."
        )
        self._backlog = Backlog(max_backlog_s)
        self._subscriber = SensorSubscriber(
            node, sensor.kind, f"{prefix}/{(topic or sensor.topic).lstrip('/')}", self._receive
        )
        self._verdicts = node.create_publisher(
            DiagnosticArray, interface.verdict_topic(name), interface.VERDICTS
        )
        self._certificate = node.create_publisher(
            DiagnosticArray, interface.certificate_topic(name), interface.LATCHED
        )
        self.objects = (
            ObjectChannel(node, profile, name, prefix, max_backlog_s) if sensor.objects else None
        )
        self._overlay = Overlay(node, profile, name) if sensor.kind == "camera" else None
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._unready: Condition | None = LOADING
        self._active = False
        self._watchdog: Watchdog | None = None
        self._judged = 0
        threading.Thread(target=self._work, name=name, daemon=True).start()

    @property
    def loading(self) -> bool:
        return self._unready is LOADING

    def activate(self) -> None:
        self._active = True
        if self.objects:
            self.objects.activate()

    def deactivate(self) -> None:
        self._active = False
        self._subscriber.close()
        if self.objects:
            self.objects.deactivate()
        self._backlog.clear()
        with self._lock:
            self._watchdog = None

    def close(self) -> None:
        self.deactivate()
        self._backlog.close()
        if self.objects:
            self.objects.close()
        if self._overlay:
            self._overlay.close()
        with self._lock:
            self._closed.set()
        self._node.destroy_publisher(self._verdicts)
        self._node.destroy_publisher(self._certificate)

    def report(self) -> DiagnosticStatus:
        """Follow the graph, and say how the sensor is doing."""
        try:
            condition = self._unready or (self._listen() if self._active else INACTIVE)
        except Exception as error:  # noqa: BLE001
            detail = f"Cannot subscribe to {self._subscriber.topic}: {error}"
            condition = Condition("unmonitored", "bad_topic", detail)
        watchdog, now = self._watchdog, time.monotonic()
        return interface.condition_status(
            self._name,
            condition,
            drift=bool(watchdog and watchdog.drift),
            rate_hz=round(watchdog.rate_hz(now, self._stale_after_s()), 2) if watchdog else 0.0,
            received=self._backlog.received,
            judged=self._judged,
            dropped=self._backlog.dropped,
            topic=self._subscriber.topic,
            profile_id=self._profile.id,
        )

    def _listen(self) -> Condition:
        self._subscriber.follow()
        with self._lock:
            now = time.monotonic()
            self._watchdog = self._watchdog or Watchdog(now)
            condition = self._watchdog.assess(
                now,
                self._backlog.dropped,
                stale_after_s=self._stale_after_s(),
                stalled_after_s=self._stalled_after_s(),
            )
        return self._subscriber.explain_silence() if condition.state == "stale" else condition

    def _receive(self, arrival: Arrival) -> None:
        if self._watchdog:
            self._watchdog.on_arrival(arrival.received_s)
        self._backlog.put(arrival)

    def _work(self) -> None:
        while not (monitor := self._load()):
            if self._closed.wait(LOAD_RETRY_S):
                return
        stream = None
        while arrival := self._backlog.take():
            watchdog = self._watchdog
            if watchdog is not stream:  # Each activation begins a new stream.
                monitor.reset()
                stream = watchdog
            try:
                self._judge(monitor, arrival, watchdog or Watchdog(arrival.received_s))
            except Exception as error:  # noqa: BLE001
                line = f"{self._name}: a frame got no verdict: {error!r}"
                self._node.get_logger().error(line, throttle_duration_sec=1)

    def _load(self) -> Monitor | None:
        try:
            with _one_load_at_a_time:
                standard_types()
                if self.objects:
                    self.objects.warm_up()
                monitor = Monitor.load(self._profile, sensor=self._name)
                monitor.check(_warm_up_frame(self._profile.sensors[self._name]))
        except Exception as error:  # noqa: BLE001
            self._unready = Condition("unmonitored", "load_failed", str(error) or repr(error))
            return None
        certificate = self._profile.certificate.model_dump()
        claims = certificate.pop("sensors")
        shared = certificate | {"profile_id": self._profile.id}
        statuses = [
            interface.certificate_status(name, claims[name] | shared)
            for name in (self._name, objects_of(self._name))
            if name in claims
        ]
        with self._lock:
            if not self._closed.is_set():
                self._certificate.publish(interface.stamped(self._node, statuses))
        self._unready = None
        return monitor

    def _judge(self, monitor: Monitor, arrival: Arrival, watchdog: Watchdog) -> None:
        # Only a published verdict clears this, so that no failure on the way can read as OK.
        watchdog.judging_since = watchdog.judging_since or time.monotonic()
        try:
            # Unlike rclpy's, this reader leaves the pixels and points where they lie.
            frame = deserialize_sensor(arrival.serialized, arrival.msgtype)
        except InvalidFrameError as error:
            verdict, header = monitor.judge(error, stamp_ns=0), None
        else:
            reading = monitor.read(partial(decode_message, frame))
            verdict, header = monitor.judge(reading, stamp_ns(frame)), frame.header
        message = interface.verdict_message(verdict, header, time.monotonic() - arrival.received_s)
        with self._lock:
            if watchdog is self._watchdog:
                self._verdicts.publish(message)
                if watchdog.on_verdict(verdict):
                    self._changed()
            self._judged += 1
            watchdog.judging_since = None
        if self.objects and header:
            self.objects.offer(arrival, frame)
        if self._overlay and header:
            self._overlay.offer(reading, header)


def _warm_up_frame(sensor: SensorProfile) -> Frame:
    """Noise that takes the slow first pass through the model, so that no real frame has to."""
    rng = np.random.default_rng(0)
    if not isinstance(sensor.setup, CameraSetup):
        return Sweep(rng.uniform(-20, 20, (10_000, 4)).astype(np.float32))
    width, height = sensor.setup.geometry.sizes[0]
    pixels = rng.integers(0, 256, (height, width, 3), np.uint8)
    return Picture(pixels if sensor.setup.geometry.bits == 8 else pixels.astype(np.uint16))

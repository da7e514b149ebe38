"""What the `objects` and `markers` topics hold."""

from dataclasses import replace

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.time import Time

from ood_monitor.monitor.objects import SceneVerdict
from ood_monitor.profile.profile import objects_of
from ood_monitor.recordings.box_encoding import Color, encode_boxes
from ood_monitor.ros.health import OK, Condition
from ood_monitor.ros.interface import make_status

MARKER_LIFETIME_S = 1
_LEVELS = {
    "ok": DiagnosticStatus.OK,
    "borderline": DiagnosticStatus.WARN,
    "unscored": DiagnosticStatus.WARN,
}
_COLORS: dict[str, Color] = {
    "ok": (0.0, 0.6, 0.45, 0.25),
    "borderline": (0.95, 0.75, 0.1, 0.45),
    "ood": (0.85, 0.1, 0.1, 0.65),
    "invalid": (0.8, 0.1, 0.8, 0.65),
    "unscored": (0.6, 0.6, 0.6, 0.2),
}


def scene_message(scene: SceneVerdict, frame_id: str, latency_s: float) -> DiagnosticArray:
    """The whole scene first, and then each box in the order given."""
    name = objects_of(scene.sensor)
    summary = {
        "status": scene.status,
        "cause": scene.cause,
        "detail": scene.detail,
        "objects": len(scene.objects),
        "flagged": sum(each.flagged for each in scene.objects),
        "unscored": sum(each.status == "unscored" for each in scene.objects),
        "bound": scene.bound,
        "profile_id": scene.profile_id,
        "latency_ms": round(latency_s * 1e3, 3),
    }
    rows = {name: summary} | {f"{name}/{i}": row for i, row in enumerate(scene.rows("p_value."))}
    message = DiagnosticArray(status=[_status(subject, row) for subject, row in rows.items()])
    message.header.frame_id = frame_id
    message.header.stamp = Time(nanoseconds=max(scene.stamp_ns, 0)).to_msg()
    return message


def silence_status(name: str, silence: Condition) -> DiagnosticStatus:
    return _status(name, {"status": "stale", "cause": silence.cause, "detail": silence.detail})


def condition_of(scene: SceneVerdict) -> Condition:
    """Whether objects are really being judged. An unknown one is no fault of the monitor's."""
    if scene.status == "invalid":
        return Condition("unmonitored", scene.cause, scene.detail)
    return Condition("degraded", scene.cause, scene.detail) if scene.status == "unscored" else OK


def markers(scene: SceneVerdict, frame_id: str) -> bytes:
    """A cube for each box, with its verdict as its colour and its namespace."""
    names = tuple(_text(each.status, each.cause) for each in scene.objects)
    colors = [_COLORS[each.status] for each in scene.objects]
    boxes = replace(scene.boxes, labels=names, frame_id=frame_id)
    return encode_boxes(boxes, colors, MARKER_LIFETIME_S)


def _text(status: object, cause: object) -> str:
    return f"{status}: {cause}" if cause else str(status)


def _status(subject: str, values: dict[str, object]) -> DiagnosticStatus:
    level = _LEVELS.get(str(values["status"]), DiagnosticStatus.ERROR)
    return make_status(subject, level, _text(values["status"], values["cause"]), values)

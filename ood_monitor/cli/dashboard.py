"""Live verdicts and alarms in the terminal."""

from collections import Counter, deque
from collections.abc import Iterable, Mapping

from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

Values = Mapping[str, str]

HISTORY_FRAMES = 60
MARKS = {"ok": "▁", "borderline": "▄", "ood": "█", "invalid": "╳"}
STYLES = {
    "ok": "green",
    "borderline": "yellow",
    "degraded": "yellow",
    "starting": "dim",
}
BAD = "bold red"
PLAIN_LINE_EVERY_S = 1.0


class Dashboard:
    """Prints each change of the alarm. Without a terminal to render in, a verdict a second too."""

    def __init__(self, console: Console, sensors: Iterable[str]) -> None:
        self._console = console
        self._history = {sensor: deque[str](maxlen=HISTORY_FRAMES) for sensor in sensors}
        self._latest: dict[str, Values] = {}
        self._states: dict[str, str] = {}
        self._printed_s: dict[str, float] = {}
        self._time_s = 0.0
        self.counts = {sensor: Counter[str]() for sensor in self._history}

    def on_verdict(self, sensor: str, time_s: float, values: Values) -> None:
        self._time_s = time_s
        self._latest[sensor] = values
        self._history[sensor].append(values["status"])
        self.counts[sensor][values["status"]] += 1
        second = round(time_s, 3) // PLAIN_LINE_EVERY_S
        if not self._console.is_terminal and self._printed_s.get(sensor) != second:
            self._printed_s[sensor] = second
            numbers = f"score {float(values['score']):6.2f}  p {float(values['p_value']):.3f}"
            self._print(sensor, f"{values['status']:<10} {numbers}  {values['cause']}".rstrip())

    def on_alarm(self, subjects: Mapping[str, Values]) -> None:
        for subject, values in sorted(subjects.items(), key=lambda item: item[0] == "rig"):
            state, before = values["state"], self._states.get(subject)
            self._states[subject] = state
            if not any(self.counts.values()) or state == before:
                continue
            if values["cause"] == "no_publisher":
                self._print(subject, Text("ALARM: stale, as the replay has ended", BAD))
            elif state == "alarm":
                self._print(subject, Text(f"ALARM: {values['cause']}", BAD))
            elif values["alarm"] == "true" and state != "starting":
                self._print(subject, Text(f"ALARM: {state} ({values['cause']})", BAD))
            elif values["alarm"] == "false" and before not in ("ok", "degraded"):
                self._print(subject, Text("clear", STYLES["ok"]))

    def render(self) -> RenderableType:
        if not self._latest:
            return Text("Starting the nodes…", "dim")
        table = Table(
            "Sensor",
            Column("State", width=11),
            Column("Verdict", width=10),
            Column("p-value", justify="right"),
            Column("Cause", width=14, no_wrap=True),
            Column("Latency", justify="right", width=7),
            box=None,
        )
        strips = Table.grid(padding=(0, 2), pad_edge=False)
        for sensor, values in sorted(self._latest.items()):
            table.add_row(
                sensor,
                _styled(self._states.get(sensor, "starting")),
                _styled(values["status"]),
                f"{float(values['p_value']):.3f}",
                values["cause"],
                f"{float(values['latency_ms']):.0f} ms",
            )
            marks = [(MARKS[status], STYLES.get(status, BAD)) for status in self._history[sensor]]
            strips.add_row(f" {sensor}", Text.assemble(*marks))
        rig = self._states.get("rig", "starting")
        banner = (f" RIG {rig.upper()} ", f"{STYLES.get(rig, BAD)} reverse")
        heading = Text.assemble(banner, f"  {self._time_s:4.1f} s into a synthetic drive")
        return Group("", heading, "", table, "", strips)

    def _print(self, subject: str, news: str | Text) -> None:
        self._console.print(Text.assemble(f"{self._time_s:5.1f} s  {subject:<7} ", news))


def _styled(word: str) -> Text:
    return Text(word, STYLES.get(word, BAD))

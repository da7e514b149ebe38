"""Errors that users can mend. Each message names the cause and, where there is one, the remedy."""


class OodMonitorError(Exception):
    """Base class. The command line prints these without a traceback."""


class InvalidFrameError(OodMonitorError):
    """A frame that cannot be scored. It becomes an `invalid` verdict with this cause."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


class RecordingError(OodMonitorError):
    """A recording cannot be read or written."""


class ModelError(OodMonitorError):
    """A network's weights are missing, have changed, or cannot run on this machine."""


class ConfigError(OodMonitorError):
    """A configuration file, manifest or option is wrong."""


class ProfileError(OodMonitorError):
    """A profile is missing, damaged, or does not fit what it is used with."""


class CalibrationError(OodMonitorError):
    """The drives given cannot support what was asked."""


class OutputError(OodMonitorError):
    """A result cannot be written where it was asked for."""

"""Injected camera faults: optics, things on the lens, weather, light and electronics."""

"""Frame to verdict."""

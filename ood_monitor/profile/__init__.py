"""What calibration stores, and how it is written and read."""

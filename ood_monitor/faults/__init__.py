"""Injected camera and LiDAR faults."""

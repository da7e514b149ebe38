"""Faults injected into LiDAR sweeps."""

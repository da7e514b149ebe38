"""Certified out-of-distribution monitoring of camera and LiDAR frames."""

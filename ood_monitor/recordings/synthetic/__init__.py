"""A synthetic street seen by a camera and a LiDAR, for the demo and for tests."""

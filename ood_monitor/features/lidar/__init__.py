"""Features of a whole LiDAR sweep."""

"""Public data sets, converted to standard ROS 2 bags."""

"""The raw messages of ROS 1 and ROS 2 bags, whatever their type."""

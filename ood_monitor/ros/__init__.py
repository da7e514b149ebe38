"""The live nodes. No other package imports rclpy."""

"""ROS messages without rclpy: decoding a camera's, and building the outputs."""

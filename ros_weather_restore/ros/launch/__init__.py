"""What the launch files need. Only `actions` imports ROS."""

"""What the launch files need. Imports no ROS."""

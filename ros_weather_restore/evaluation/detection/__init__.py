"""What restoring does for an object detector."""

"""See the weather: the classifier's views, and the tracker that turns them into a decision."""

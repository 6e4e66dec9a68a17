"""Reports on a recording, as JSON Lines or as a page."""

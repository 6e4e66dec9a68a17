"""Plain functions on pictures."""

"""Engines: which one serves a call, how it is built, and where it is kept."""

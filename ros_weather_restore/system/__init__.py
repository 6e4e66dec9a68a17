"""This machine: paths, files, memory and optional packages."""

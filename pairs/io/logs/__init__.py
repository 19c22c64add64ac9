"""Parses logs in any supported format into rows of `text`, `user`, `session`, `time` and `count`."""

"""The built-in recipes. They install as `pairs_pipelines`."""

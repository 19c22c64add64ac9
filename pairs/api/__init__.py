"""The public functions. Each imports its implementation lazily, so that `import pairs` and `pairs --help` are fast."""

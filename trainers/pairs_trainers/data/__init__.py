"""Training data: shards, sampled lines and injected errors."""

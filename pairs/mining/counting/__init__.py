"""Map-reduce over the logs: word counts, query reformulations and a sample of lines."""

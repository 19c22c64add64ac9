"""Assigns a confidence to each candidate, and selects the pairs."""

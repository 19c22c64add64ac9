"""Finds candidate pairs in logs, and computes the features of each."""

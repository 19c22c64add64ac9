"""The noisy-channel engine of `mine`, `correct`, `suggest` and `search`. A language supplies its resources.

Generators propose candidates, error models and language models weight them, and the lattice normalises and selects.
"""

"""Turns pairs into rules that are safe to deploy: selection, export, replay, review and diff."""

"""Exports the pairs and the model in the formats of other libraries."""

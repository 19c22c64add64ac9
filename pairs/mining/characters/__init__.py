"""Mining of character-level errors by self-training on unlabelled lines."""

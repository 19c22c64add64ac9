"""Language-independent, vectorised text operations: tokenisation, normalisation, alignment and masking."""

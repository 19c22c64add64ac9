"""Stage 3: training a classifier, a moderator or a tagger on labeled rows.

Tensor names end in their shapes: N texts of L tokens, T tokens of a batch, V distinct tokens of M characters,
C labels or channels, D the dimensions of our vectors, H a backbone's or an LSTM's hidden size.
"""

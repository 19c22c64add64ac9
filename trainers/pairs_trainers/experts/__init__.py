"""A sparse mixture of experts that replaces the modulator's feed-forward layer. The entry point is `layer`.

Tensor names end in their shapes: W windows of L tokens, M uncertain tokens, E routed experts, K experts per token,
U hidden units of all experts, N tokens of an n-gram, D dimensions.
"""

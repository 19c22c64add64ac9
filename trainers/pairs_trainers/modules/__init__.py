"""The network's PyTorch modules. Shapes add R neighbors of a token; a modulator window has L tokens, M uncertain."""

"""The training loop, and one phase for each group of modules. Shapes add P retrieved words and S sampled words."""

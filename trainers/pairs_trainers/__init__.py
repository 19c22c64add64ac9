"""The code that requires PyTorch: the network, its training and its export. Subpackages may redefine shape letters.

Tensor names end in their shapes: N words, L and M letters, K candidates, J = K + 2 classes, V lexicon words, T tokens,
W windows, C channels, F features, D dimensions, H the teacher's dimensions, E edit operations.
"""

import pairs  # noqa: F401 - disables ONNX Runtime's telemetry before a submodule imports it

"""Inference with a trained model, on ONNX Runtime and without PyTorch."""

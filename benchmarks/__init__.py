"""Benchmarks of pairs against baseline tools, on public data sets."""

import pairs  # noqa: F401 - disables ONNX Runtime's telemetry before a submodule imports it

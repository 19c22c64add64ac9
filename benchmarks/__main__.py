"""`python -m benchmarks [NAME...]` prints each benchmark's tables as Markdown. Trained models are cached."""

import logging
import sys
from importlib import import_module

BENCHMARK_NAMES = (
    "mining",
    "mining_speed",
    "scale",
    "words",
    "ablation",
    "sentences",
    "correction",
    "tasks",
    "inference_speed",
    "chinese",
    "chinese_network",
    "search",
    "search_speed",
    "experts",
    "rules",
    "replay",
    "tagging",
    "moderation",
    "commands",
)

if __name__ == "__main__":
    if unknown_names := set(sys.argv[1:]) - set(BENCHMARK_NAMES):
        sys.exit(f"There is no benchmark {unknown_names.pop()!r}. Choose from: {', '.join(BENCHMARK_NAMES)}.")
    logging.getLogger("pairs").addHandler(logging.StreamHandler())
    logging.getLogger("pairs").setLevel(logging.INFO)
    for name in sys.argv[1:] or BENCHMARK_NAMES:
        import_module(f"benchmarks.{name}").main()

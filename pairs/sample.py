"""Writes a synthetic shop log with random misspellings, and labelled rows: `python -m pairs.sample DIR [LANG]`."""

import json
import sys
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from pairs.errors import PairsError
from pairs.io.outputs import write_atomically
from pairs.languages import LANGUAGES, WORD_LANGUAGE, get_language
from pairs.languages.base import SampleTemplates

_LINE_COUNT, _LABELED_ROW_COUNT, _USER_COUNT = 20_000, 600, 3000


def write_sample(output_directory: Path, seed: int = 0, lang: str = WORD_LANGUAGE.code) -> None:
    """Writes `log.jsonl` and `labels.jsonl`."""
    language, rng = get_language(lang), np.random.default_rng(seed)
    shop = language.sample_templates
    requests = [(label, template) for label, templates in shop.requests.items() for template in templates]
    templates = rng.choice([*shop.queries * 5, *(template for _, template in requests)], _LINE_COUNT)
    lines = language.inject_errors([_fill_template(template, shop, rng) for template in templates], rng)
    log = [
        {"text": line, "user": f"u{rng.integers(_USER_COUNT)}", "ts": 1_700_000_000 + 9 * index}
        for index, line in enumerate(lines)
    ]
    sampled = [requests[index] for index in rng.integers(len(requests), size=_LABELED_ROW_COUNT)]
    labeled = [{"text": _fill_template(template, shop, rng), "label": label} for label, template in sampled]
    rows_by_path = {output_directory / "log.jsonl": log, output_directory / "labels.jsonl": labeled}
    data_by_path = {path: _encode_jsonl(rows) for path, rows in rows_by_path.items()}
    for path, data in data_by_path.items():
        if path.exists() and path.read_bytes() != data:
            raise PairsError(f"{path} exists, and is not this sample. Choose another directory.")
    output_directory.mkdir(parents=True, exist_ok=True)
    for path, data in data_by_path.items():
        with write_atomically(path) as file:
            file.write(data)


def _encode_jsonl(rows: list[dict]) -> bytes:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def _fill_template(template: str, shop: SampleTemplates, rng: np.random.Generator) -> str:
    name_lists = shop.products, shop.qualities, shop.brands
    product, quality, brand = (rng.choice(names.split()).replace("-", " ") for names in name_lists)
    return template.format(product=product, quality=quality, brand=brand)


if __name__ == "__main__":
    parser = ArgumentParser("python -m pairs.sample", description="Write a synthetic log.jsonl and labels.jsonl.")
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("lang", nargs="?", default=WORD_LANGUAGE.code, help=" or ".join(LANGUAGES))
    try:
        write_sample(**vars(parser.parse_args()))
    except (PairsError, OSError) as error:
        sys.exit(f"Error: {error}")

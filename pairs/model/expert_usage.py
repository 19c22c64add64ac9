"""Measures and plots the load of each expert, and the n-grams that are routed to it."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import polars as pl

from pairs.errors import PairsError
from pairs.io.outputs import has_other_format, write_atomically
from pairs.model.model import Model, Texts, batch_texts
from pairs.text import privacy

_MAX_LINE_COUNT = 20_000
_MIN_NGRAM_LINE_COUNT = 5  # distinct lines; a rarer n-gram may be a name or a secret, and is never shown
_FILE_SIGNATURE = b'<svg id="pairs-experts"'
_BLUE, _GRAY = "#1f5fa8", "#666"
_GRID_LABELS = {1: "mean load", 2: "twice the mean"}  # keyed by `ExpertUsage.load`
_CELL_WIDTH, _CELL_HEIGHT, _CHARACTER_WIDTH, _MARGIN, _MAX_BAR_HEIGHT, _BASELINE_Y = 34, 18, 7, 16, 120, 170  # pixels


class NgramUsage(NamedTuple):  # `pairs.experts` returns these two types, so their field names are public
    text: str  # the routed word is in brackets, and [_] is any word
    lines: int  # the number of distinct lines that contain the n-gram
    shares: list[float]  # for each expert, the fraction of the n-gram's occurrences that it receives


class ExpertUsage(NamedTuple):
    words: int  # the number of tokens routed to the expert
    load: float  # `words` divided by the mean of `words` over all experts
    ngrams: list[NgramUsage]


def measure_expert_usage(model: Model, texts: Texts, ngram_count: int) -> list[ExpertUsage]:
    """Uses the first `_MAX_LINE_COUNT` distinct `texts`, with private data masked."""
    if (config := model.metadata.network.experts) is None:
        raise PairsError(f"The model in {model.directory} has no experts. Train with `--recipe experts`.")
    if ngram_count < 1:
        raise PairsError(f"top must be at least 1, not {ngram_count}.")
    if not (batches := list(_route_tokens(model, islice(_iter_distinct_lines(texts), _MAX_LINE_COUNT)))):
        raise PairsError("No word of these lines reached the experts. Only suspected misspellings are routed to them.")
    routed = pl.concat(batches)
    counts = np.bincount(routed["experts"].to_numpy().ravel(), minlength=config.count)
    ngrams = _count_ngrams(routed, config.count)
    ranked = [_rank_ngrams(ngrams, expert, count / len(routed))[:ngram_count] for expert, count in enumerate(counts)]
    return list(map(ExpertUsage, counts.tolist(), (counts / counts.mean()).tolist(), ranked, strict=True))


def format_expert_table(experts: list[ExpertUsage]) -> str:
    rows = ["expert    words  load  n-grams, with the percentage of occurrences routed to the expert"]
    for index, expert in enumerate(experts):
        ngrams = ", ".join(f"{ngram.text} {ngram.shares[index]:.0%}" for ngram in expert.ngrams)
        rows.append(f"{index:>6} {expert.words:>8,}  {expert.load:.2f}  {ngrams}".rstrip())
    return "\n".join(rows)


def _iter_distinct_lines(texts: Texts) -> Iterator[str]:
    previous_lines: set[str] = set()
    for batch in batch_texts(texts):
        masked = privacy.mask_texts(pl.Series(batch).str.strip_prefix("\ufeff").str.strip_chars())
        yield from (new_lines := [line for line in masked.unique(maintain_order=True) if line not in previous_lines])
        previous_lines.update(new_lines)


def _route_tokens(model: Model, texts: Texts) -> Iterator[pl.DataFrame]:
    """One row per routed token: `line`, `word`, the adjacent words `left` and `right`, and its `experts`."""
    line_offset, word = 0, pl.when("is_word").then("word")
    for lines in batch_texts(texts):
        batch = model.encoder.encode_texts(lines)
        is_adjacent = pl.lit(pl.Series(batch.tokens.is_adjacent))
        left, right = pl.when(is_adjacent).then(word.shift(1)), pl.when(is_adjacent).then(word).shift(-1)
        tokens = batch.tokens.to_frame().select(pl.col("line") + line_offset, word, left=left, right=right)
        for indexes, experts in model.encoder.run_windows("router", batch):
            yield tokens[indexes].with_columns(experts=experts)
        line_offset += len(lines)


def _count_ngrams(routed: pl.DataFrame, expert_count: int) -> pl.DataFrame:
    """`line_count` and `fractions` for each n-gram `text`. N-grams with the same routed word form a `group`."""
    left, word, right = pl.col("left") + " ", pl.format("[{}]", "word"), " " + pl.col("right")
    with_word = word, left + word, word + right, left + word + right
    with_wildcard = left + "[_]", "[_]" + right
    templates = [*((text, pl.col("word")) for text in with_word), *((text, text) for text in with_wildcard)]
    occurrences = pl.concat(routed.select("line", "experts", text=text, group=group) for text, group in templates)
    fractions = pl.concat_list(pl.col("experts").arr.contains(expert).mean() for expert in range(expert_count))
    ngrams = occurrences.drop_nulls().group_by("text", "group").agg(line_count=pl.n_unique("line"), fractions=fractions)
    return ngrams.filter(pl.col("line_count") >= _MIN_NGRAM_LINE_COUNT)


def _rank_ngrams(ngrams: pl.DataFrame, expert: int, base_rate: float) -> list[NgramUsage]:
    """The n-grams that are routed to `expert` above its `base_rate`, by descending score, one per `group`."""
    score = (pl.col("fractions").list.get(expert) - base_rate) * pl.col("line_count").log()
    ranked = ngrams.filter(score > 0).sort(-score, "text").unique("group", keep="first", maintain_order=True)
    return [NgramUsage(*row) for row in ranked.select("text", "line_count", "fractions").rows()]


def check_plot_path(path: Path) -> None:
    if path.suffix.lower() != ".svg":
        raise PairsError(f"The plot is an SVG image, so {path} needs the extension .svg.")
    if has_other_format(path, _FILE_SIGNATURE):
        raise PairsError(f"{path} exists, and is not a plot of experts. Choose another --plot.")


def write_expert_plot(experts: list[ExpertUsage], path: Path) -> None:
    ngrams = {ngram.text: ngram.shares for expert in experts for ngram in expert.ngrams}
    left = _MARGIN + _CHARACTER_WIDTH * max(map(len, [*_GRID_LABELS.values(), *ngrams]))
    right, top = left + _CELL_WIDTH * len(experts), _BASELINE_Y + 60
    width, height = max(right + _MARGIN, 420), top + _CELL_HEIGHT * len(ngrams) + _MARGIN
    svg = Element("svg", id="pairs-experts", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    svg.attrib |= {"width": str(width), "height": str(height), "font-family": "sans-serif", "font-size": "12"}

    def add_shape(tag: str, text: str = "", **attributes: object) -> None:
        SubElement(svg, tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()}).text = text

    add_shape("rect", width=width, height=height, fill="white")
    add_shape("text", "Load of each expert", x=_MARGIN, y=24, font_weight="bold")
    scale = _MAX_BAR_HEIGHT / max(2, *(expert.load for expert in experts))
    for load, label in _GRID_LABELS.items():
        add_shape("path", d=f"M{left} {_BASELINE_Y - load * scale:.1f}H{right}", stroke=_GRAY, stroke_dasharray=3)
        add_shape("text", label, x=left - 6, y=round(_BASELINE_Y - load * scale + 4), text_anchor="end", fill=_GRAY)
    for index, expert in enumerate(experts):
        x, bar_height = left + _CELL_WIDTH * index, round(expert.load * scale)
        add_shape("rect", x=x + 4, y=_BASELINE_Y - bar_height, width=_CELL_WIDTH - 8, height=bar_height, fill=_BLUE)
        add_shape("text", str(index), x=x + _CELL_WIDTH // 2, y=_BASELINE_Y + 16, text_anchor="middle")

    add_shape("text", "Percentage of each n-gram's occurrences, by expert", x=_MARGIN, y=top - 12, font_weight="bold")
    for row, (text, fractions) in enumerate(ngrams.items()):
        y = top + _CELL_HEIGHT * row
        add_shape("text", text, x=left - 6, y=y + 13, text_anchor="end")
        for index, fraction in enumerate(fractions):
            x, opacity = left + _CELL_WIDTH * index, round(max(fraction, 0.04), 2)
            add_shape("rect", x=x, y=y, width=_CELL_WIDTH - 1, height=_CELL_HEIGHT - 1, fill=_BLUE, opacity=opacity)
            if fraction:
                label, color = f"{100 * fraction:.0f}", "white" if fraction > 0.6 else "black"
                add_shape("text", label, x=x + _CELL_WIDTH // 2, y=y + 13, text_anchor="middle", fill=color)
    with write_atomically(path) as file:
        file.write(tostring(svg, "utf-8"))

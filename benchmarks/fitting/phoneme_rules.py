"""Fits the grapheme-to-phoneme rules on CMUdict: `python -m benchmarks.fitting.phoneme_rules`."""

import numpy as np
import polars as pl

from pairs.languages import WORD_LANGUAGE
from pairs.spelling.phonetics import PhonemeRules, compute_window_keys
from pairs.text import edits, letters

_CODE_BASE = 128  # phonemes are ASCII; a letter's output code is its first phoneme * 128 + its second phoneme
_ALPHABET = WORD_LANGUAGE.alphabet


def align_phonemes(words: np.ndarray, phonemes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """[word, position] each letter's output code on the Viterbi path, given `scores[letter, code]`."""
    rows, width = np.arange(len(words)), phonemes.shape[1] + 1
    padded = np.pad(phonemes, ((0, 0), (2, 0))).astype(np.int64)
    single = padded[:, 1:] * _CODE_BASE
    codes = np.stack([0 * single, single, padded[:, :-1] * _CODE_BASE + padded[:, 1:]])  # for 0, 1 and 2 phonemes
    best, backpointers = np.where(np.arange(width) == 0, 0, -np.inf) + np.zeros((len(rows), 1)), []
    for letter in _ALPHABET.encode_code_points(words).T:
        previous = np.pad(best, ((0, 0), (2, 0)), constant_values=-np.inf)
        path_scores = np.stack([previous[:, 2:], previous[:, 1:-1], previous[:, :-2]]) + scores[letter[:, None], codes]
        best = path_scores.max(axis=0)
        backpointers.append(path_scores.argmax(axis=0))
    end, path = letters.get_lengths(phonemes), []
    for step in reversed(backpointers):
        path.append(codes[step[rows, end], rows, end])
        end = end - step[rows, end]
    return np.stack(path[::-1], axis=1)


def estimate_letter_phonemes(entries: pl.DataFrame) -> np.ndarray:
    """Each letter's output code by Viterbi training, initialized from the words with one phoneme per letter."""
    words, phonemes = letters.to_code_points(entries["word"]), letters.to_code_points(entries["phonemes"])
    codes, width = np.zeros(words.shape, np.int64), min(words.shape[1], phonemes.shape[1])
    is_one_to_one = letters.get_lengths(words) == letters.get_lengths(phonemes)
    codes[is_one_to_one, :width] = phonemes[is_one_to_one, :width] * _CODE_BASE
    for _ in range(5):
        counts = np.full((_ALPHABET.size, _CODE_BASE**2), 0.01)
        np.add.at(counts, (_ALPHABET.encode_code_points(words), codes), 1)
        scores = np.log(counts / counts.sum(axis=1, keepdims=True))
        for rows, batch in letters.group_by_length(words):
            batch_phonemes = phonemes[rows, : letters.get_lengths(phonemes[rows]).max()]
            codes[rows, : batch.shape[1]] = align_phonemes(batch, batch_phonemes, scores)
    return codes[words > 0]


def fit_phoneme_rules(entries: pl.DataFrame) -> pl.DataFrame:
    """For each wider window, keeps the rules that increase the number of correct predictions by at least 2."""
    output, prediction = pl.col("output"), pl.col("prediction")
    phonemes = np.stack(np.divmod(estimate_letter_phonemes(entries), _CODE_BASE), axis=1)
    examples = pl.DataFrame({"output": letters.from_code_points(phonemes), "prediction": "?"})
    is_common = examples.select(pl.len().over(output) >= 50).to_series()
    examples, rules = examples.filter(is_common), []
    for window, keys in enumerate(compute_window_keys(_ALPHABET, letters.to_code_points(entries["word"]))):
        examples = examples.with_columns(key=pl.Series(keys).filter(is_common))
        counts = examples.group_by("key", output).agg(pl.len(), correct_count=(output == prediction).sum())
        gains = counts.with_columns(gain=pl.col("len").cast(int) - pl.col("correct_count").sum().over("key"))
        best = gains.filter(pl.col("gain") >= 2).sort("key", "gain", output).unique("key", keep="last").sort("key")
        rules.append(best.select("key", sound=output, window=pl.lit(window, pl.UInt8)))  # the stored column names
        rule_output = pl.col("key").replace_strict(best["key"], best["output"], default=prediction)
        examples = examples.with_columns(prediction=rule_output)
    return pl.concat(rules)


def main() -> None:
    word, path = pl.col("word"), WORD_LANGUAGE.phoneme_rules_path
    is_alignable = word.str.contains("^[a-z']+$") & (pl.col("phonemes").str.len_chars() <= word.str.len_chars() + 1)
    entries = WORD_LANGUAGE.read_pronunciations().filter(is_alignable).sample(fraction=1, shuffle=True, seed=0)
    held_out = entries.head(5000)
    rules = fit_phoneme_rules(entries.slice(len(held_out)))
    rules.write_parquet(path, compression_level=19)
    predicted, expected = PhonemeRules(_ALPHABET, path).predict_phonemes(held_out["word"]), held_out["phonemes"]
    error_rate = edits.compute_edit_distances(predicted, expected).sum() / expected.str.len_chars().sum()
    print(f"{len(rules)} rules; held-out phoneme error rate {error_rate:.3f}")


if __name__ == "__main__":
    main()

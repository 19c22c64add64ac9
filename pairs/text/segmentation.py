"""Word segmentation of text that was typed without spaces."""

from collections.abc import Mapping

from pairs.text.letters import MAX_WORD_LENGTH

type Words = tuple[str, ...]

_MIN_MEAN_WORD_LENGTH = 3  # of (length + 1) / word count; shorter words match almost any string


def segment_words(text: str, log_weights: Mapping[str, float]) -> list[Words]:
    """Segmentations of `text` into keys of `log_weights`, by descending total weight.

    Returns all two-word splits, after the overall best if that has more words and meets `_MIN_MEAN_WORD_LENGTH`.
    """
    length, get_weight = len(text), log_weights.get
    best_prefixes: dict[int, tuple[float, Words]] = {0: (0, ())}  # end offset -> weight and words
    two_word_splits = []
    for start in range(length):
        if start not in best_prefixes:
            continue
        prefix_weight, words = best_prefixes[start]
        for end in range(start + 1, min(start + MAX_WORD_LENGTH, length - (start == 0)) + 1):
            if (weight := get_weight(word := text[start:end])) is None:
                continue
            if end not in best_prefixes or prefix_weight + weight > best_prefixes[end][0]:
                best_prefixes[end] = prefix_weight + weight, (*words, word)
            if end == length and (first_weight := get_weight(text[:start])) is not None:
                two_word_splits.append((-first_weight - weight, (text[:start], word)))
    _, best_words = best_prefixes.get(length, (0, ()))
    has_more_words = 2 < len(best_words) <= (length + 1) / _MIN_MEAN_WORD_LENGTH
    return [best_words] * has_more_words + [words for _, words in sorted(two_word_splits)]

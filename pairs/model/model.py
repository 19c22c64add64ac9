"""The public interface of a trained model."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import batched, starmap
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from pairs.config.spelling import CORRECTION_THRESHOLDS, TASK_THRESHOLDS
from pairs.errors import PairsError
from pairs.languages import WORD_LANGUAGE
from pairs.languages.characters import has_character_model
from pairs.model.character_vocabulary import CharacterVocabulary
from pairs.model.correction import Correction, merge_corrections
from pairs.model.graphs import OnnxGraphLoader
from pairs.model.hanzi import HanziVocabulary
from pairs.model.hub import resolve_model_directory
from pairs.model.lexicon import Lexicon
from pairs.model.metadata import read_model_metadata
from pairs.model.sentence_encoder import SentenceEncoder
from pairs.model.suggestions import Suggestion, suggest_words
from pairs.model.word_corrector import WordCorrector
from pairs.model.word_encoder import WordEncoder
from pairs.model.word_filter import WordFilter
from pairs.text.letters import MAX_WORD_LENGTH
from pairs.text.scripts import has_han
from pairs.text.tokens import normalize_phrase
from pairs.workdir import CHARACTER_MODEL, Workdir

if TYPE_CHECKING:
    from pairs.model.character_corrector import CharacterCorrector

type Texts = Iterable[str]

_BATCH_SIZE = 512  # texts; a larger batch takes more memory and is no faster
_CHARACTER_BATCH_SIZE = 16 * _BATCH_SIZE  # each call of the character corrector has an overhead of 0.1 s
_MIN_ADDED_WORD_ZIPF = 3.5  # a word from `add_words` counts as common; chosen by hand


class Model:
    """Each method returns one result per text, which does not depend on the other texts."""

    def __init__(self, directory: Path | str, threads: int | None = None) -> None:
        self.directory = directory = Path(directory)
        self.metadata = read_model_metadata(directory)
        vocabulary = CharacterVocabulary.load(directory, self.metadata.characters, WORD_LANGUAGE)
        graphs, lexicon = OnnxGraphLoader(directory, threads), Lexicon.load(directory, WORD_LANGUAGE)
        word_encoder = WordEncoder(vocabulary, graphs, lexicon, HanziVocabulary.load(directory))
        self.encoder = SentenceEncoder(word_encoder, self.metadata.network.bypass_below)
        self.protected_words = set(pl.read_parquet(directory / "protected.parquet")["word"])
        self._added_words: list[str] = []
        self._word_correctors: dict[bool, WordCorrector] = {}  # keyed by `known_pairs`
        self._custom_encoder: tuple[list[str], WordEncoder] | None = None  # for the last `lexicon` of `suggest`

    def suggest(self, words: Texts, top: int = 5, lexicon: Texts | None = None) -> list[list[Suggestion]]:
        """The `top` corrections of each word, best first. `lexicon` replaces the model's words as candidates."""
        if top < 1:
            raise PairsError(f"top must be at least 1, not {top}.")
        entries = None if lexicon is None else _normalize_words(lexicon)
        if entries is not None and not any(entries):
            raise PairsError("The lexicon to rank is empty.")
        batches = map(_normalize_words, batch_texts(words))
        return [suggestions for batch in batches for suggestions in self._suggest_batch(batch, top, entries)]

    def correct(self, texts: Texts, known_pairs: bool = True) -> list[Correction]:
        """Each text with its misspelled words replaced. `known_pairs=False` ignores the mined and imported pairs."""
        corrector, corrections = self._get_word_corrector(known_pairs), []

        def correct_words(lines: list[str]) -> list[Correction]:
            return [line for batch in batch_texts(lines) for line in corrector(batch, self.encoder.encode_texts(batch))]

        for batch in batch_texts(texts, _CHARACTER_BATCH_SIZE):
            if any(map(has_han, batch)) and self.character_corrector:
                character_spans = self.character_corrector.find_corrections(batch, self.protected_words, known_pairs)
                corrections += merge_corrections(batch, character_spans, correct_words)
            else:
                corrections += correct_words(batch)
        return corrections

    def embed(self, texts: Texts) -> np.ndarray:
        """[text, dimension] unit vectors for words or sentences. All texts without a word get the same vector."""
        dimension_count = self.encoder.word_encoder.lexicon.dimensions
        embeddings = [np.empty((0, dimension_count), np.float32)]
        for batch in batch_texts(texts):
            encoded, sums = self.encoder.encode_texts(batch), np.zeros((len(batch), dimension_count), np.float32)
            line_indexes, starts = np.unique(encoded.tokens.line_index, return_index=True)
            sums[line_indexes] = np.add.reduceat(self.encoder.modulate_vectors(encoded), starts)
            sums[~sums.any(axis=1)] = 1  # a constant vector for texts without a word
            embeddings.append(sums / np.linalg.norm(sums, axis=1, keepdims=True))
        return np.concatenate(embeddings)

    def add_words(self, words: Texts) -> None:
        """Adds `words` to the lexicon, so that they are suggested and never corrected."""
        encoder, added = self.encoder.word_encoder, [word for word in dict.fromkeys(_normalize_words(words)) if word]
        # The Han encoder composes a new word from its characters, for which the word encoder has no useful embedding.
        new = [word for word in added if word not in encoder.lexicon and not (encoder.hanzi_encoder and has_han(word))]
        lexicon = encoder.lexicon + encoder.build_lexicon(new, _MIN_ADDED_WORD_ZIPF)
        self.encoder = SentenceEncoder(encoder.replace_lexicon(lexicon), self.encoder.bypass_below)
        self.protect(added)
        self._added_words += added
        self._word_correctors.clear()
        for name in ("character_corrector", "task_corrector"):
            vars(self).pop(name, None)  # invalidates the cached property

    def protect(self, words: Texts) -> None:
        """Prevents `correct` from changing `words`."""
        self.protected_words.update(word for entry in _normalize_words(words) for word in entry.split())

    @cached_property
    def task_corrector(self) -> WordCorrector:
        """Corrects the input of a task's backbone."""
        return WordCorrector(self.encoder, self.pairs, self.protected_words, WordFilter(), TASK_THRESHOLDS)

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """The mined and imported pairs, which take precedence in `correct`."""
        return pl.read_parquet(self.directory / "pairs.parquet")

    @cached_property
    def character_corrector(self) -> "CharacterCorrector | None":
        """None unless the model was trained with logs or pairs in the character language."""
        if not has_character_model(self.directory / CHARACTER_MODEL):
            return None
        from pairs.model.character_corrector import CharacterCorrector

        return CharacterCorrector(self.directory / CHARACTER_MODEL, self._added_words)

    def _get_word_corrector(self, known_pairs: bool) -> WordCorrector:
        if known_pairs not in self._word_correctors:
            pairs, unpaired = self.pairs if known_pairs else self.pairs.clear(), WordFilter.load(self.directory)
            corrector = WordCorrector(self.encoder, pairs, self.protected_words, unpaired, CORRECTION_THRESHOLDS)
            self._word_correctors[known_pairs] = corrector
        return self._word_correctors[known_pairs]

    def _suggest_batch(self, words: list[str], top: int, lexicon: list[str] | None) -> list[list[Suggestion]]:
        suggestions: dict[str, list[Suggestion]] = {}
        han_words = [word for word in words if has_han(word) and len(word) <= MAX_WORD_LENGTH]
        if han_words and self.character_corrector:
            ranked = self.character_corrector.suggest_words(han_words, top, lexicon)
            suggestions = {word: list(starmap(Suggestion, best)) for word, best in zip(han_words, ranked, strict=True)}
        if other_words := [word for word in words if word not in suggestions]:
            encoder = self.encoder.word_encoder if lexicon is None else self._get_custom_encoder(lexicon)
            suggestions |= suggest_words(encoder, other_words, top)
        return [list(suggestions.get(word, ())) for word in words]

    def _get_custom_encoder(self, lexicon: list[str]) -> WordEncoder:
        if self._custom_encoder is None or self._custom_encoder[0] != lexicon:
            encoder, distinct = self.encoder.word_encoder, [word for word in dict.fromkeys(lexicon) if word]
            self._custom_encoder = lexicon, encoder.replace_lexicon(encoder.build_lexicon(distinct))
        return self._custom_encoder[1]


def load_model(source: Path | str, threads: int | None = None) -> Model:
    """`source` is a model directory, a workdir that contains a model, or a name in the Hugging Face cache."""
    directory = resolve_model_directory(source)
    Workdir(directory).recover_commit()
    return Model(directory / "model" if (directory / "model").is_dir() else directory, threads)


def batch_texts(texts: Texts, size: int = _BATCH_SIZE) -> Iterator[list[str]]:
    if isinstance(texts, str):
        raise PairsError(f"Expected several texts, not one string. Pass [{texts[:20]!r}].")
    for batch in batched(texts, size, strict=False):
        if invalid := [text for text in batch if not isinstance(text, str)]:
            raise PairsError(f"Expected strings, not {invalid[0]!r}.")
        yield list(batch)


def _normalize_words(words: Texts) -> list[str]:
    series = pl.Series([word for batch in batch_texts(words) for word in batch], dtype=pl.String)
    return pl.select(normalize_phrase(pl.lit(series))).to_series().to_list()

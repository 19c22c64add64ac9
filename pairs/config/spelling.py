"""Parameters of the spelling engine."""

from pairs.config.base import Config


class ChannelParameters(Config, frozen=True):
    """ln P(typed | intended) for each error type, in nats. Chosen by hand on example inputs."""

    single_edit: float = -7.0  # one specific edit, when no error model is used
    additional_edit: float = -3.5  # each edit after the first
    known_pair: float = -4.0  # the misspelling of a mined or imported pair
    homoglyph: float = -3.0  # a homoglyph is deliberate, so it scores as high as the most probable edit
    truncation: float = -5.5  # the typed word is a prefix of the intended word
    deleted_space: float = -3.0
    inserted_space: float = -6.0
    shifted_space: float = -7.0  # a space is displaced by one letter
    changed_capital: float = -6.0  # added to an edit of an initial capital, which requires two keystrokes
    character_substitution: float = -3.5  # a Han character with a similar sound or shape
    romanization: float = -4.5  # Han characters typed as their pronunciation in Latin letters
    unknown_word: float = -4.0  # the intended word is in no lexicon
    unknown_word_letter: float = -2.5  # per letter of an unknown word, when no letter model is used
    offensive_word: float = -3.0  # added where an inoffensive word is corrected to an offensive one


class DecisionThresholds(Config, frozen=True):
    """The probabilities at which `correct` applies a candidate. Chosen by hand."""

    min_confidence: float = 0.5
    min_near_confidence: float = 0.5  # for an out-of-vocabulary word at most `max_near_distance` edits away
    max_near_distance: int = 2
    min_error_probability: float = 0.3  # an out-of-vocabulary word with a lower `p_error` is not corrected
    min_real_word_confidence: float = 0.8  # for a common dictionary word
    min_mined_real_word_confidence: float = 0.5  # for a mined real-word pair
    min_override_confidence: float = 0.7  # for a candidate that is fewer edits away than a known pair's correction
    min_mixed_script_confidence: float = 0.8  # for non-Han words in a line of Han text, which are mostly brands


CHANNEL = ChannelParameters()
CORRECTION_THRESHOLDS = DecisionThresholds()
# A task's backbone cannot use a misspelled word, so it gains from corrections that are too uncertain to show to users.
TASK_THRESHOLDS = DecisionThresholds(min_near_confidence=0.15, min_mined_real_word_confidence=0.3)

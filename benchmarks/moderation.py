"""A moderator on davidson, where `hate` and `offensive` are harmful, and on HateCheck's obfuscated spellings."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import data, models
from benchmarks.report import print_table
from benchmarks.tasks import ensure_task, fit_character_svm
from pairs.tasks.classifier import Classifier

FALSE_ALARM_RATE = 0.012
_HARMLESS_LABEL = "neither"
_BOOTSTRAP_SAMPLE_COUNT = 1000


def main() -> None:
    compare_moderators(models.ensure_model())


def compare_moderators(workdir: Path) -> None:
    train = data.read_dataset("tasks/davidson/train")
    moderator = Classifier(ensure_task(workdir, "davidson", "small", false_alarm=FALSE_ALARM_RATE))
    assert moderator.task.moderation is not None
    svm = fit_character_svm(train["text"], train["label"] != _HARMLESS_LABEL)
    scorers: dict[str, Callable[[list[str]], np.ndarray]] = {
        "pairs": lambda texts: np.array([score for _, score in moderator.predict(texts)]),
        "character TF-IDF, linear SVM": svm.decision_function,
    }
    splits = {split: data.read_dataset(f"tasks/davidson/{split}") for split in ("test", "test_typos")}
    is_harmful = {split: (table["label"] != _HARMLESS_LABEL).to_numpy() for split, table in splits.items()}
    scores, recalls = {}, {}
    for name, scorer in scorers.items():
        scores[name] = {split: scorer(table["text"].to_list()) for split, table in splits.items()}
        recalls[name] = {split: _format_recall_interval(scores[name][split], is_harmful[split]) for split in splits}
    print_table(f"Recall at {FALSE_ALARM_RATE:.1%} false alarms (95% interval)", recalls)

    rates = {}
    for split in splits:
        is_flagged = scores["pairs"][split] > moderator.task.moderation.threshold
        rates[split] = is_flagged[is_harmful[split]].mean(), is_flagged[~is_harmful[split]].mean()
    print_table("Recall / false alarms", {"pairs, at its calibrated threshold": rates})

    hatecheck = data.read_dataset("tasks/davidson/hatecheck_spelling")
    groups = hatecheck.sort("functionality").group_by("functionality", maintain_order=True)
    subsets = {"all": hatecheck} | {functionality: table for (functionality,), table in groups}
    flag_rates = {}
    for name, scorer in scorers.items():
        threshold = _compute_threshold(scores[name]["test"], is_harmful["test"])
        flag_rates[name] = {
            subset: tuple((scorer(table[column].to_list()) > threshold).mean() for column in ("clean", "text"))
            for subset, table in subsets.items()
        }
    print_table("hatecheck_spelling, flagged: clean / obfuscated", flag_rates)


def _compute_threshold(scores: np.ndarray, is_harmful: np.ndarray) -> float:
    """The lowest score that at most `FALSE_ALARM_RATE` of the harmless texts exceed."""
    return np.sort(scores[~is_harmful])[-1 - int(FALSE_ALARM_RATE * (~is_harmful).sum())]


def _format_recall_interval(scores: np.ndarray, is_harmful: np.ndarray) -> str:
    """Each bootstrap sample recomputes the threshold, which depends on few rows and so dominates the variance."""

    def compute_recall(rows: np.ndarray) -> float:
        return (scores[rows] > _compute_threshold(scores[rows], is_harmful[rows]))[is_harmful[rows]].mean()

    samples = np.random.default_rng(0).integers(len(scores), size=(_BOOTSTRAP_SAMPLE_COUNT, len(scores)))
    lower, upper = np.percentile(list(map(compute_recall, samples)), [2.5, 97.5])
    return f"{compute_recall(np.arange(len(scores))):.3f} ({lower:.3f} to {upper:.3f})"

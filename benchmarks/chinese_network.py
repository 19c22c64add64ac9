"""The network on Chinese: intent accuracy with and without typos, and an ablation of the pinyin and glyph channels.

The network is pretrained only on the Chinese logs, which contain no line of the evaluation datasets.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import pairs
from benchmarks import data, models
from benchmarks.report import print_table
from benchmarks.tasks import create_label_predictor, evaluate_accuracy
from pairs.config import NetworkConfig, override_config
from pairs.config.recipes import read_recipe
from pairs.languages.zh import pronunciation
from pairs.model.graphs import OnnxGraphLoader
from pairs.model.hanzi import HanziEncoder
from pairs.spelling.characters import symbols
from pairs.workdir import Workdir
from pairs_trainers.phases.hanzi import create_hanzi_phase
from pairs_trainers.phases.loop import TrainingSchedule, train_phase

_INTENT_DATASET = "zh_smp2017"
_SEED_COUNT = 3
CHANNEL_CONFIGS = {
    "both channels": NetworkConfig(),
    "no pinyin": NetworkConfig(pinyin=False),
    "no glyphs": NetworkConfig(glyphs=False),
}


def main() -> None:
    workdir = models.ensure_chinese_model()
    print_table(_INTENT_DATASET, evaluate_intents(workdir))
    rows = {name: evaluate_correction(train_hanzi_encoder(config, workdir)) for name, config in CHANNEL_CONFIGS.items()}
    print_table("Real errors, F1", rows)


def evaluate_intents(workdir: Path) -> dict[str, dict[str, float]]:
    train_path, rows = data.DATA_DIRECTORY / "tasks" / _INTENT_DATASET / "train.jsonl.gz", {}
    for seed in range(_SEED_COUNT):
        (recipe := workdir / "seed.toml").write_text(f"[finetune]\nseed = {seed}\n")
        pairs.finetune(train_path, workdir, name="intents", recipe=recipe)
        rows[f"pairs, seed {seed}"] = evaluate_accuracy(
            create_label_predictor(workdir / "task-intents"), _INTENT_DATASET
        )
    train = data.read_dataset(f"tasks/{_INTENT_DATASET}/train")
    baseline = make_pipeline(TfidfVectorizer(analyzer="char", ngram_range=(1, 2), sublinear_tf=True), LinearSVC())
    baseline.fit(train["text"].to_list(), train["label"].to_list())
    return rows | {"character TF-IDF": evaluate_accuracy(baseline.predict, _INTENT_DATASET)}


def train_hanzi_encoder(network: NetworkConfig, workdir: Path) -> HanziEncoder:
    """Retrains only the Han character encoder, with the channels that `network` enables."""
    config = override_config(read_recipe("chinese").train, network=network)
    output_directory = Path(tempfile.mkdtemp(dir=workdir.parent))
    texts = pl.read_parquet(workdir / "sentences.parquet")["text"]
    phase, lexicon = create_hanzi_phase(Workdir(workdir), texts, config)
    train_phase(phase, TrainingSchedule(config.character_steps, config.learning_rate, config.seed))
    phase.save(output_directory)
    return HanziEncoder(phase.vocabulary, OnnxGraphLoader(output_directory), lexicon)


def evaluate_correction(encoder: HanziEncoder) -> dict[str, object]:
    """The F1 of each character's top candidate, separately for homophone substitutions and other substitutions."""
    datasets = [data.read_dataset(f"sentences/{name}").select("text", "correct") for name in ("zh_qspell", "zh_mcsc")]
    lines = pl.concat(datasets).filter(pl.col("text").str.len_chars() == pl.col("correct").str.len_chars())
    typed, intended = (symbols.encode_words(["".join(column)])[0] for column in lines)
    line_index = np.arange(len(lines)).repeat(lines["text"].str.len_chars())
    predicted = encoder.predict_candidates(typed, line_index)[0][:, 0]
    phonetic_ids = pronunciation.load_phonetic_ids()[0]
    is_han = (typed >= symbols.FIRST_HAN) & (intended >= symbols.FIRST_HAN)
    metrics: dict[str, object] = {}
    for error_type, is_homophone in (("homophones", True), ("other errors", False)):
        is_error, is_changed = (
            is_han & (target != typed) & ((phonetic_ids[target] == phonetic_ids[typed]) == is_homophone)
            for target in (intended, predicted)
        )
        f1 = 2 * (is_error & (predicted == intended)).sum() / (is_error.sum() + is_changed.sum())
        metrics[f"{is_error.sum():,} {error_type}"] = float(f1)
    false_positive_rate = (predicted != intended)[is_han & (typed == intended)].mean()
    return metrics | {"correct characters changed": f"{false_positive_rate:.2%}"}

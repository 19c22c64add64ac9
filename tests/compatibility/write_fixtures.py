"""Write the format 1 fixtures, and record the outputs of the code that wrote them.

Usage, with commit 5ee1ed9 installed: `python write_fixtures.py CHECKOUT /srv/shop fixtures`

`cat fixtures/projects.tar.xz.* | tar xJ` extracts the projects `english`, `experts` and `chinese`. Each holds its input
files, the workdir `out`, and the recorded outputs in `expected.json`.

The fixtures are frozen. A later format gets new archives; do not regenerate these with later code.
"""

import csv
import hashlib
import io
import json
import lzma
import pickle
import re
import shutil
import string
import subprocess
import sys
import tarfile
from argparse import ArgumentParser
from contextlib import chdir
from itertools import islice, product
from pathlib import Path

import polars as pl
import torch
import xxhash
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from transformers import BertConfig, BertModel, BertTokenizer

import pairs
from pairs.sharing.scikit import PairsVectorizer
from pairs_trainers.sentence_module import sentence_transformer

LOG_LINE_COUNT = 3000
PART_BYTES = 990_000
SHARD_LEXICON_SIZE = 2000
RULE_FORMATS = ("solr", "elasticsearch", "codespell", "typos", "symspell", "csv", "jsonl")

RECIPE = """\
[negatives]
rows_per_shard = 100

[train]
lexicon_size = 1500
spelling_steps = {step_count}
edit_steps = {step_count}
character_steps = 30
context_steps = {step_count}
teacher = "bert"
teacher_lines = 1000

[train.network]
dimensions = 16
channels = 16
layers = 1
edit_channels = 16
{experts}
[finetune]
epochs = 10
moderation_epochs = 10
tagging_epochs = 8
backbone_epochs = 8
backbone_learning_rate = 0.003
"""
EXPERTS_SETTINGS = """\
bypass_below = 0

[train.network.experts]
count = 4
width = 16

[train.network.experts.growth]
start_width = 8
widen_by = 4
threshold = 0
patience = 1
blend_steps = 4
cooldown = 4
"""

ENGLISH_TITLES = [
    "5/8 in. x 50 ft. Garden Hose",
    "5/8 in. x 100 ft. Garden Hose",
    "Stainless Steel Refrigerator",
    "Kovanti 18-Volt Cordless Drill TX-450B",
    "Velmora Electric Kettle",
    "Portable Blender",
    "Wireless Headphones",
    "Waterproof Jacket for Children",
    "Brown Leather Wallet",
    "Foldable Aluminum Ladder",
]
CHINESE_TITLES = [
    "无线蓝牙耳机",
    "家用静音洗衣机",
    "不锈钢保温杯",
    "柯朗仕笔记本电脑",
    "儿童电动牙刷",
    "kovanti 充电宝",
]
ENGLISH_INPUTS = {
    "texts": ["garden hoze", "my blendr arived damaged", "kovanti drill tx-450b", "", "the dog bed " * 30],
    "words": ["refrigirator", "blendr", "hedphones", "kovantti"],
    "queries": ["garden hoze 50ft", "refrigirator", "tx450b", "velmorra kettle", "wireless hedphones"],
}
CHINESE_INPUTS = {
    "texts": ["蓝牙儿机", "保温被推荐", "我的洗依机什么时候发货", "筆記本電腦", "kovanti 充电宝", "garden hoze"],
    "words": ["洗依机", "保温被", "电动牙唰"],
    "queries": ["蓝牙erji", "洗依机", "保温杯", "柯朗仕"],
}
REQUESTS = ["I wnat a refnd for the ketle", "my guitar arivved damagd", "when will my blender arrive"]
TASK_INPUTS = {
    "requests": REQUESTS,
    "bert": REQUESTS,
    "abuse": ["you 1d10t, keep your kettle", "thank you for the kettle"],
    "entities": [["Take", "asprin", "."], ["She", "took", "insulin", "today", "."]],
    "chinese-requests": ["我想申请洗依机的退款", "我的蓝牙耳机什么时候发货", "哪款保温杯比较好用"],
}


def write_jsonl(path, rows):
    Path(path).write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")


def write_csv(path, header, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def write_inputs(language, titles, protected_word, known_pairs, extra_lines):
    subprocess.run([sys.executable, "-m", "pairs.sample", ".", language], check=True)
    with Path("log.jsonl").open(encoding="utf-8") as file:
        rows = [json.loads(line) for line in islice(file, LOG_LINE_COUNT)]
    start_time = rows[-1]["ts"]
    rows += [{"text": text, "user": f"x{n}", "ts": start_time + 9 * n} for n, text in enumerate(extra_lines, 1)]
    write_jsonl("log.jsonl", rows)
    write_csv("catalog.csv", ["id", "text"], enumerate(titles, 1042))
    write_csv("known.csv", ["misspelled", "correct"], known_pairs)
    Path("protect.txt").write_text(f"{protected_word}\n", encoding="utf-8")
    write_bert("".join(row["text"] for row in rows) if language == "zh" else "")


def write_bert(extra_characters):
    """Write a randomly initialised BERT, which serves as the teacher and as the backbone."""
    words = "refund return cancel arrive arrived damaged broken receive track available sell recommend take took"
    characters = sorted({*string.ascii_lowercase, *string.digits, ".", *extra_characters} - {" "})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words.split(), *characters]
    tokens += [f"##{character}" for character in string.ascii_lowercase + string.digits]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained("bert")
    torch.manual_seed(0)
    shape = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 24}
    BertModel(BertConfig(vocab_size=len(tokens), max_position_embeddings=128, **shape)).save_pretrained("bert")


def write_task_inputs():
    items = ["kettle", "blender", "guitar", "ladder", "wallet", "jacket"]
    items += ["mirror", "pillow", "printer", "toaster", "hammer", "candle"]
    harmless = ["thank you for the", "I like the", "please send the", "where is the", "do you sell the"]
    endings = ["", " today", " again", " please"]
    rows = [{"text": f"{a} {b}{c}", "label": "ok"} for a, b, c in product(harmless, items, endings)]
    insults = product(["idiot", "moron", "fool"], items, endings)
    write_jsonl("posts.jsonl", rows + [{"text": f"you {a}, keep your {b}{c}", "label": "abuse"} for a, b, c in insults])
    chemicals = ["aspirin", "insulin", "caffeine", "morphine", "penicillin", "nicotine"]
    sentences = [
        {"tokens": [*before, word, *after], "tags": [*"O" * len(before), tag, *"O" * len(after)]}
        for before in (["Take"], ["She", "took"], ["Avoid"], ["He", "needs"], ["We", "sell"])
        for word, tag in [*((word, "B-Chemical") for word in chemicals), ("care", "O"), ("time", "O")]
        for after in (["."], ["today", "."], ["every", "day", "."], ["again", "."])
    ]
    write_jsonl("entities.jsonl", sentences)


def mine_pairs():
    pairs.mine("log.jsonl", catalog="catalog.csv", protect="protect.txt", workers=1)
    pairs.score()
    pairs.import_pairs("known.csv")


def train_model(step_count, experts=""):
    Path("tiny.toml").write_text(RECIPE.format(step_count=step_count, experts=experts), encoding="utf-8")
    pairs.run("tiny.toml")


def build_english():
    extra_lines = ["portable blendr", "blendr", "electric ketle", "leather walet", "cheap laddr", "toastr"] * 2
    known_pairs = [("brokn", "broken"), ("recieve", "receive"), ("umbrela", "umbrella")]
    write_inputs("en", ENGLISH_TITLES, "toastr", known_pairs, extra_lines)
    write_task_inputs()
    mine_pairs()
    pairs.decide(accept="ketle", reject=["walet", "blendr"], retarget={"laddr": "lantern"})
    pairs.decide(undo="blendr")
    pairs.export("solr", out="synonyms.txt")
    train_model(step_count=150)
    pairs.report()
    pairs.index("catalog.csv")
    pairs.finetune("posts.jsonl", name="abuse", false_alarm=0.1, recipe="tiny.toml")
    pairs.finetune("entities.jsonl", name="entities", recipe="tiny.toml")
    pairs.finetune("labels.jsonl", name="bert", backbone="bert", recipe="tiny.toml")
    pairs.finetune("labels.jsonl", name="requests", recipe="tiny.toml")
    labels = pl.read_ndjson("labels.jsonl")
    pipeline = make_pipeline(PairsVectorizer("out/model"), LogisticRegression())
    pipeline.fit(labels["text"].to_list(), labels["label"].to_list())
    Path("pipeline.pickle").write_bytes(pickle.dumps(pipeline))
    sentence_transformer("out/model").save("saved-encoder", create_model_card=False)


def build_experts():
    """Train on a copy of the English shards, which the archive then stores once."""
    excluded = ["model", "task-*", "index*", "train.*", "eval.*", "finetune-*", "metrics.json", "report.html", ".draft"]
    shutil.copytree("../english/out", "out", ignore=shutil.ignore_patterns(*excluded))
    shutil.copytree("../english/bert", "bert")
    for name in ("log.jsonl", "labels.jsonl", "catalog.csv", "protect.txt"):
        shutil.copy(Path("../english", name), name)
    train_model(step_count=30, experts=EXPERTS_SETTINGS)


def build_chinese():
    write_inputs("zh", CHINESE_TITLES, "蓝芽", [("洗依机", "洗衣机")], ["蓝芽耳机"] * 2)
    mine_pairs()
    train_model(step_count=10)
    pairs.index("catalog.csv")
    pairs.finetune("labels.jsonl", name="chinese-requests", recipe="tiny.toml")


def record_outputs(inputs):
    """Return the outputs of the public API for the workdir `out`, keyed by their inputs."""
    model, workdir = pairs.load("out"), Path("out")
    suggestions = model.suggest(inputs["words"], top=3)
    outputs = {
        "row_counts": {
            path.relative_to(workdir).as_posix(): pl.read_parquet(path).height
            for path in sorted(workdir.rglob("*.parquet"))
        },
        "embeddings": dict(
            zip(inputs["texts"], model.embed(inputs["texts"]).astype(float).round(5).tolist(), strict=True)
        ),
        "suggestions": {
            word: [[candidate.text, candidate.score] for candidate in candidates]
            for word, candidates in zip(inputs["words"], suggestions, strict=True)
        },
        "tasks": {
            name: {"inputs": texts, "predictions": pairs.load_task("out", name=name).predict(texts)}
            for name, texts in TASK_INPUTS.items()
            if (workdir / f"task-{name}").exists()
        },
        "exports": {name: pairs.export(name).text for name in RULE_FORMATS},
    }
    if (workdir / "index").exists():
        outputs["search"] = {
            result.query: {"did_you_mean": result.did_you_mean, "hits": [[hit.id, hit.text] for hit in result.hits]}
            for result in pairs.load_index("out").search(inputs["queries"], top=2)
        }
    if (workdir / "model" / "router.onnx").exists():
        outputs["expert_loads"] = [expert.load for expert in pairs.experts("out")]
    if Path("pipeline.pickle").exists():
        probabilities = pickle.loads(Path("pipeline.pickle").read_bytes()).predict_proba(REQUESTS)
        outputs["pipeline"] = dict(zip(REQUESTS, probabilities.tolist(), strict=True))
    return outputs


def extract_examples(checkout):
    """Return the Python blocks of each page, and the code cells of each notebook."""
    examples = {}
    for path in [checkout / "README.md", *sorted(checkout.glob("docs/*.md"))]:
        blocks = re.findall(r"^```python\n(.*?)^```", path.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
        if blocks:
            examples[path.relative_to(checkout).as_posix()] = blocks
    for path in sorted(checkout.glob("notebooks/*.ipynb")):
        cells = json.loads(path.read_bytes())["cells"]
        sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
        examples[path.relative_to(checkout).as_posix()] = sources
    return examples


def write_json(path, value):
    path.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


def hash_file(path):
    return xxhash.xxh3_128_hexdigest(path.read_bytes())


def hash_outputs(workdir):
    """Return the digests by which manifests identify each file, and `shards/` and `model/` as a whole."""
    digests = {path: hash_file(path) for path in sorted(workdir.rglob("*")) if path.is_file()}
    for directory in (workdir / "shards", workdir / "model"):
        file_digests = [digest for path, digest in digests.items() if directory in path.parents]
        digests[directory] = hashlib.sha256("".join(file_digests).encode()).hexdigest()
    return digests


def postprocess_workdir(workdir):
    """Apply the following two edits to the files in `workdir`, and update the manifests' digests.

    Absolute paths in the stack traces of ONNX subgraph metadata are overwritten with as many underscores.
    The Chinese workdir's `shards/lexicon.parquet`, 780 kB of English words, keeps only the most frequent words.
    """

    def redact_path(match):
        return b"/".ljust(len(match[0]), b"_")

    old_digests = hash_outputs(workdir)
    for path in workdir.parent.rglob("*.onnx"):
        path.write_bytes(re.sub(rb'(?<=File ")/[\w./-]+(?=/\w+/\w+\.py")', redact_path, path.read_bytes()))
    if (workdir / "model" / "hanzi.onnx").exists():
        lexicon = pl.read_parquet(workdir / "shards" / "lexicon.parquet")
        is_retained = pl.col("needed") | (pl.col("zipf").rank("ordinal", descending=True) <= SHARD_LEXICON_SIZE)
        is_retained |= pl.col("word").is_in(pl.read_parquet(workdir / "model" / "lexicon.parquet")["word"].to_list())
        lexicon.filter(is_retained).write_parquet(workdir / "shards" / "lexicon.parquet")
    digests = {old_digests[path]: digest for path, digest in hash_outputs(workdir).items()}
    for path in workdir.glob("*.manifest.json"):
        path.write_text(re.sub(r"[0-9a-f]{32,}", lambda match: digests.get(match[0], match[0]), path.read_text()))


def write_archive(build_directory, output_directory):
    """Write one solid archive, in which identical files take no space, as parts of at most `PART_BYTES`."""

    def reset_metadata(member):
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for directory in sorted(build_directory.iterdir()):
            archive.add(directory, directory.name, filter=reset_metadata)
    float16_filter = {"id": lzma.FILTER_LZMA2, "preset": 9 | lzma.PRESET_EXTREME, "lc": 1, "lp": 1, "pb": 1}
    data = lzma.compress(buffer.getvalue(), filters=[float16_filter])
    for index, offset in enumerate(range(0, len(data), PART_BYTES)):
        (output_directory / f"projects.tar.xz.{index}").write_bytes(data[offset : offset + PART_BYTES])


BUILDERS = {
    "english": (build_english, ENGLISH_INPUTS),
    "experts": (build_experts, ENGLISH_INPUTS),
    "chinese": (build_chinese, CHINESE_INPUTS),
}


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="the checkout whose documentation is copied")
    parser.add_argument("build_directory", type=Path, help="a neutral path, since manifests record it")
    parser.add_argument("output_directory", type=Path)
    arguments = parser.parse_args()
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    write_json(arguments.output_directory / "examples.json", extract_examples(arguments.checkout))
    for name, (build, inputs) in BUILDERS.items():
        directory = arguments.build_directory / name
        directory.mkdir(parents=True)
        with chdir(directory):
            build()
            postprocess_workdir(Path("out"))
            write_json(Path("expected.json"), record_outputs(inputs))
    write_archive(arguments.build_directory, arguments.output_directory)


if __name__ == "__main__":
    main()

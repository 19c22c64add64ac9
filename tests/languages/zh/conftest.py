import json
import shutil

import polars as pl
import pytest

import pairs
from pairs.model.character_corrector import CharacterCorrector
from pairs.sample import write_sample

LINE_COUNTS = {
    **{"李逍遥是谁": 3, "李小瑶的歌": 30},
    **{"因乐": 1, "音悦": 1, "音乐": 50},
    **{"平台": 2, "病态": 50},
    **{"會計": 2, "会计": 30, "\u2f24米": 1, "大米": 20},
    **{"蓝牙erji": 1, "糖niaobing": 1, "糖尿病": 20, "nike跑鞋": 2, "耐克跑鞋": 20},
    **{"洗衣衣机": 1, "笔记电脑": 1, "高血丫压": 1, "高血压": 20, "微炉波": 1},
    **{"手机有问题": 2, "机油": 50},
    **{"阿斯匹林": 2, "阿司匹林": 40, "布络芬": 1, "布洛芬": 30, "冶疗": 1, "治疗": 30},
    **{"我在买一个": 1, "我再买一个": 30, "我再买一件": 9, "我在家": 30},
    **{"第四集": 1, "第十集": 90, "蓝芽音箱": 1, "蓝牙音箱": 30, "柯朗士": 1},
    **{"请打13812345678找我": 1},
    **{"baggage alowance": 1, "baggage allowance": 20, "iphone手机壳": 30, "iphnoe手机壳": 1},
}


@pytest.fixture(scope="session")
def log_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    write_sample(directory, lang="zh")
    rows = (json.dumps({"text": text}) + "\n" for text, count in LINE_COUNTS.items() for _ in range(count))
    (directory / "cases.jsonl").write_text("".join(rows))
    (directory / "protect.txt").write_text("蓝芽\n", encoding="utf-8")
    return directory


@pytest.fixture(scope="session")
def mixed_workdir(log_directory, tmp_path_factory):
    """A workdir with the Chinese sample and `LINE_COUNTS` mined, scored and sharded."""
    directory = tmp_path_factory.mktemp("mixed")
    pairs.mine(
        [log_directory / "log.jsonl", log_directory / "cases.jsonl"],
        directory,
        protect=log_directory / "protect.txt",
        workers=3,
    )
    pairs.score(directory)
    pairs.negatives(directory)
    return directory


@pytest.fixture(scope="session")
def mined_pairs(mixed_workdir):
    return pl.read_parquet(mixed_workdir / "pairs.parquet")


@pytest.fixture(scope="session")
def speller_directory(mixed_workdir, mined_pairs, tmp_path_factory):
    """The mined speller's directory, with all mined Chinese pairs and one imported pair."""
    directory = shutil.copytree(mixed_workdir / "chinese", tmp_path_factory.mktemp("model") / "chinese")
    imported = pl.DataFrame({"misspelled": "机有", "correct": "机油", "kind": "typo", "confidence": 1.0})
    pl.concat([mined_pairs.filter(lang="zh")[imported.columns], imported], how="vertical_relaxed").write_parquet(
        directory / "pairs.parquet"
    )
    return directory


@pytest.fixture(scope="session")
def corrector(speller_directory):
    return CharacterCorrector(speller_directory, added_words=["岚序坊"])

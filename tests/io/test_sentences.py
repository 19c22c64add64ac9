import gzip

import pytest

from pairs import PairsError
from pairs.io.sentences import read_sentences

EXPECTED_ROWS = [(["#", "Oslo", "."], ["O", "B-LOC", "O"]), (["1"], ["O"])]
TEXTS_BY_FILE_NAME = {
    "a.conll": "#\tO\nOslo\tB-LOC\n.\tO\n\n1\tO",
    "train.txt": "-DOCSTART- -X- O\n\n# SYM O\nOslo NNP B-LOC\n. . O \n\n\n1 CD O\n",
    "windows.tsv": "\ufefftoken\ttag\r\n#\tO\r\nOslo\tB-LOC\r\n.\tO\r\n\t\r\n1\tO\r\n",
    "numbered.gz": "# sent_id = 1\n1\t#\tO\n2\tOslo\tB-LOC\n3\t.\tO\n\n# sent_id = 2\n1\t1\tO\n",
    "a.jsonl": '{"tokens": ["#", "Oslo", "."], "tags": ["O", "B-LOC", "O"]}\n{"tokens": ["1"], "tags": ["O"]}\n',
}


@pytest.fixture
def parse_sentences(tmp_path):
    def round_trip_sentences(name, text):
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return read_sentences(tmp_path / name)

    return round_trip_sentences


@pytest.mark.parametrize("name", TEXTS_BY_FILE_NAME)
def test_all_layouts_yield_same_sentences(parse_sentences, name):
    assert parse_sentences(name, TEXTS_BY_FILE_NAME[name]).rows() == EXPECTED_ROWS


def test_tags_are_optional(parse_sentences):
    assert parse_sentences("a.conll", "to\nOslo\n\nyes\n").to_dict(as_series=False) == {
        "tokens": [["to", "Oslo"], ["yes"]]
    }


@pytest.mark.parametrize(
    "text", ["text\tlabel\nblood\tO\ntype\tB\n", "to Oslo\n\nby train\n", '{"text": "a", "tokens": 1}\n', "one line\n"]
)
def test_untokenized_file_returns_none(parse_sentences, text):
    assert parse_sentences("rows.txt", text) is None


def test_missing_tag_error_reports_line(parse_sentences):
    with pytest.raises(PairsError, match=r"a\.conll:2: it has 1 columns"):
        parse_sentences("a.conll", "to O\nOslo\n. O\n")

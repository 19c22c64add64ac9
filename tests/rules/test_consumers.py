"""Loads each export format in the tool that consumes it."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from symspellpy import SymSpell, Verbosity

import pairs

LUCENE_JARS = [
    jar for name in ("core", "analyzers-common") for jar in Path("/usr/share/java").glob(f"lucene-{name}-8*.jar")
]
EDGE_CASE_PAIRS = [
    ("#hastag", "#hashtag"),
    ("qx,zq", "comma, word"),
    ("qx=>zq", "arrow->word"),
    ("back\\slsh", "back\\slash"),
    ("=cmd|calc", "+sum(x)"),
    ("qoute", 'quote"mark'),
    ("cafée", "café"),
    ("key board", "keyboard"),
    ("doesn'tt", "doesn't"),
    ("阿斯匹林", "阿司匹林"),
    ("ofthe", "of the"),
    ("qqq of", "quay"),
    (":-))", "smile"),
]


def run_tool(name, *arguments):
    return subprocess.run(
        [Path(sys.executable).with_name(name), *arguments], capture_output=True, text=True, check=False
    )


@pytest.mark.skipif(
    not (LUCENE_JARS and shutil.which("java")) and "CI" not in os.environ, reason="needs Lucene 8 and a JDK"
)
def test_lucene_loads_synonyms_and_keeps_typed_form(shop_workdir, import_rows, tmp_path):
    import_rows(*EDGE_CASE_PAIRS)
    solr = pairs.export("solr", shop_workdir, out=tmp_path / "synonyms.txt", variants=True).text
    body = json.loads(pairs.export("elasticsearch", shop_workdir, variants=True).text)
    assert [entry["synonyms"] for entry in body["synonyms_set"]] == solr.splitlines()[1:]
    expected = {
        "red Blendr": "red blendr blender",
        "blender": "blender",
        "gardenhose": "gardenhose garden hose",
        "key board": "key board keyboard",
        "hastag": "hastag hashtag",
        "qx,zq": "qx zq comma word arrow word",
        "back\\slsh": "back slsh back slash",
        "阿斯匹林": "阿 斯 匹 林 阿 司 匹 林",
        "jewelry": "jewelry jewellery",
    }
    (tmp_path / "queries.txt").write_text("\n".join(expected), encoding="utf-8")
    program = ["java", "-cp", os.pathsep.join(map(str, LUCENE_JARS)), Path(__file__).with_name("Synonyms.java")]
    output = subprocess.check_output([*program, tmp_path / "synonyms.txt", tmp_path / "queries.txt"], encoding="utf-8")
    assert [sorted(line.split()) for line in output.splitlines()] == [
        sorted(terms.split()) for terms in expected.values()
    ]


@pytest.mark.parametrize(("format", "options"), [("codespell", ["-w", "-D"]), ("typos", ["-w", "--isolated", "-c"])])
def test_spell_checker_applies_every_rule(format, options, shop_workdir, import_rows, tmp_path):
    import_rows(*(pair for pair in EDGE_CASE_PAIRS if '"' not in pair[1]))
    rules = pairs.export(format, shop_workdir, out=tmp_path / "rules.toml").rules
    assert {"blendr", "gardenhose", "cafée"} <= set(rules["misspelled"])
    (text := tmp_path / "text.txt").write_text("\n".join(rules["misspelled"]), encoding="utf-8")
    process = run_tool(format, *options, tmp_path / "rules.toml", text)
    assert text.read_text(encoding="utf-8").splitlines() == rules["correct"].to_list(), process.stderr


def test_symspell_corrects_typos_and_keeps_catalog_words(shop_workdir, catalog, tmp_path):
    pairs.export("symspell", shop_workdir, out=tmp_path / "words.txt", catalog=catalog)
    speller = SymSpell()
    assert speller.load_dictionary(tmp_path / "words.txt", 0, 1, encoding="utf-8")
    expected = {
        "blendr": "blender",
        "mascarra": "mascara",
        "glass": "glass",
        "green": "green",
        "jewellery": "jewellery",
    }
    assert {word: speller.lookup(word, Verbosity.TOP)[0].term for word in expected} == expected
    assert speller.words["mascara"] == 301


def test_csv_export_escapes_formulas(import_rows):
    text = pairs.export("csv", import_rows(*EDGE_CASE_PAIRS, ("@smu", "-sum"), ("qz;=x", "semicolon"))).text
    assert text.startswith("\ufeff")
    cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
    assert {"'=cmd|calc", "'+sum(x)", "'@smu", "'-sum"} <= set(cells)
    assert '"qz;=x"' in text


@pytest.mark.parametrize("format", ["solr", "elasticsearch", "codespell", "typos", "csv", "jsonl"])
def test_export_round_trips_through_diff(format, shop_workdir, import_rows, tmp_path):
    import_rows(*EDGE_CASE_PAIRS)
    exported = pairs.export(format, shop_workdir, variants=True)
    (path := tmp_path / "old").write_bytes(exported.text.replace("\n", "\r\n").encode())
    diff = pairs.diff(path, shop_workdir, variants=True)
    assert (diff.format, diff.deployed_count, diff.changes.rows()) == (format, exported.count, [])

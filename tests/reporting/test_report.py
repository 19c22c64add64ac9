"""Tests the report in a real browser."""

import os
import shutil

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import pairs
from pairs.reporting.statistics import classify_errors

CHROMIUM = shutil.which("chromium")
OFFLINE_FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
OFFLINE_FLAGS += ["--disable-component-update", "--disable-sync"]
MARKUP = "</script><img src=x onerror=f()>"

requires_chromium = pytest.mark.skipif(not CHROMIUM and "CI" not in os.environ, reason="needs chromium")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM or "chromium", args=OFFLINE_FLAGS)


@pytest.fixture
def open_report(browser):
    """Opens a report in a phone-sized viewport. Teardown asserts no errors, other requests or horizontal overflow."""
    page, events = browser.new_page(viewport={"width": 360, "height": 740}), []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error.message))
    page.on("request", lambda request: events.append(request.url.rpartition("/")[2]))

    def open_page(workdir, **options):
        page.goto(pairs.report(workdir, **options).as_uri())
        return page

    yield open_page
    assert events == ["report.html"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.close()


def read_column(page, column_number):
    return page.locator(f"#pairs td:nth-child({column_number})").all_inner_texts()


@requires_chromium
def test_report_shows_log_statistics_and_masked_examples(mine_rows, open_report, tmp_path):
    typos = ["red blendr"] * 3 + ["<b> blendr </b> for ann@example.org", "large refrigirator"]
    mine_rows(["red blender"] * 50 + ["large refrigerator"] * 45 + typos)
    (tmp_path / "titles.csv").write_text("text\nred blender\n")
    page = open_report(tmp_path / "mined", catalog=tmp_path / "titles.csv")
    assert page.locator(".tile strong").all_inner_texts() == ["5.0%", "2", "2", "3"]
    top_typo = page.locator(".typos li").first
    assert top_typo.locator("mark").all_inner_texts() == ["blendr", "blendr"]
    assert "<b> blendr" in top_typo.inner_text()
    assert "example.org" not in page.content()
    assert "refrigerator" in page.locator("#replay").inner_text()
    assert page.locator("#model").count() == 0


@requires_chromium
def test_table_supports_search_sorting_and_paging(workdir, open_report):
    page = open_report(workdir)
    assert len(read_column(page, 1)) == 15
    page.click("#more")
    assert len(read_column(page, 1)) == 75
    page.fill("#search", "Blender ")
    assert set(read_column(page, 2)[:5]) == {"blender"}
    page.fill("#search", "")
    page.select_option("#error", "Swapped letters")
    page.click("th:has-text('Typed')")
    assert read_column(page, 1) == sorted(read_column(page, 1))
    assert [sorted(typed) for typed in read_column(page, 1)] == [
        sorted(correction) for correction in read_column(page, 2)
    ]
    page.fill("#search", "qqqq")
    assert page.inner_text("#row-count") == "No pair matches."


@requires_chromium
def test_imported_markup_is_escaped(open_report, tmp_path):
    (tmp_path / "known.tsv").write_text(
        f"misspelled\tcorrect\n{MARKUP}\t<!--<script>\n阿斯匹林\t阿司匹林\n", encoding="utf-8"
    )
    pairs.import_pairs(tmp_path / "known.tsv", tmp_path / "out")
    page = open_report(tmp_path / "out")
    assert (read_column(page, 1), page.locator("img").count()) == ([MARKUP, "阿斯匹林"], 0)
    page.fill("#search", "司")
    assert read_column(page, 1) == ["阿斯匹林"]


@requires_chromium
def test_report_handles_log_without_typos(mine_rows, open_report, tmp_path):
    mine_rows(["red blender"])
    assert open_report(tmp_path / "mined").locator(".tile strong").all_inner_texts() == ["0.0%", "0", "0"]


@requires_chromium
def test_report_compares_model_with_baselines(trained_workdir, open_report, tmp_path):
    section = open_report(shutil.copytree(trained_workdir, tmp_path / "out")).locator("#model")
    assert "Edit distance, then frequency" in section.inner_text()
    assert "have changed" not in section.inner_text()
    assert section.locator("svg").count() >= 6


def test_report_preserves_edited_page(workdir):
    pairs.report(workdir)
    pairs.report(workdir).write_text("user content")
    with pytest.raises(pairs.PairsError, match="has been changed"):
        pairs.report(workdir)


def test_classify_errors_labels_each_type():
    expected = {
        ("blendr", "blender", "typo", "en", "edit"): "Missing letter",
        ("blennder", "blender", "typo", "en", "edit"): "Extra letter",
        ("blendar", "blender", "typo", "en", "edit"): "Wrong letter",
        ("blenedr", "blender", "typo", "en", None): "Swapped letters",
        ("blndr", "blender", "typo", "en", "edit"): "Several edits",
        ("dont", "don't", "typo", "en", "edit"): "Apostrophe",
        ("dogbed", "dog bed", "spacing", "en", "joined"): "Missing space",
        ("key board", "keyboard", "spacing", "en", "split"): "Extra space",
        ("冶疗", "治疗", "typo", "zh", "shape"): "Look-alike character",
    }
    rows = pl.DataFrame(list(expected), ["misspelled", "correct", "kind", "lang", "source"], orient="row")
    assert classify_errors(rows).to_list() == list(expected.values())

"""CSV output that is escaped against formula injection in spreadsheets."""

import polars as pl

_FORMULA_PREFIX = r"[=+\-@\t\r']"  # includes the apostrophe, so that escaping is reversible


def format_csv(rows: pl.DataFrame) -> str:
    escaped = rows.with_columns(pl.col(pl.String).str.replace(f"^({_FORMULA_PREFIX})", "'$1"))
    # Without quotes, a spreadsheet that splits at semicolons would start a cell in the middle of a string.
    text = escaped.write_csv(float_precision=4, quote_style="non_numeric")
    return text if text.isascii() else "\ufeff" + text  # Excel needs the byte order mark to detect UTF-8


def unescape_cell(cell: pl.Expr) -> pl.Expr:
    return cell.str.replace(f"^'({_FORMULA_PREFIX})", "$1")

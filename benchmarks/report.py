"""Prints result tables as Markdown."""

from collections.abc import Mapping


def print_table(title: str, rows: Mapping[str, Mapping[str, object]]) -> None:
    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    lines = [[title, *columns], ["---"] * (1 + len(columns))]
    lines += [[name, *(_format_cell(row.get(column, "")) for column in columns)] for name, row in rows.items()]
    print("".join(f"| {' | '.join(line)} |\n" for line in lines), flush=True)


def _format_cell(value: object) -> str:
    if isinstance(value, tuple):
        return " / ".join(map(_format_cell, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3f}" if value <= 1 else f"{value:.2f}"
    return str(value)

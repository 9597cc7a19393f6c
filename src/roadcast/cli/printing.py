"""Results, on standard output."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def plain(text: str) -> str:
    """Text on one line, with no character that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def print_json(value: object) -> None:
    print(json.dumps(_without_nan(value), indent=2))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        table.add_column(name, justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    print(f"\n{plain(title)}")
    Console(markup=False, emoji=False, width=None if sys.stdout.isatty() else 1000).print(table)


def print_scores(title: str, name: str, scores: Mapping[str, Mapping[str, Any]]) -> None:
    """Pooled scores of the model called `name`, beside its baselines."""
    rows = [
        [name if key == "model" else key, *(each[m] for m in ("mae", "rmse", "mape", "wape"))]
        for key, each in scores.items()
    ]
    print_table(title, ["", "MAE", "RMSE", "MAPE %", "WAPE %"], rows)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.3f}" if math.isfinite(value) else ""
    return f"{value:,}" if isinstance(value, int) else plain(str(value))


def _without_nan(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_nan(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value

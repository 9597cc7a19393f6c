import numpy as np
import pandas as pd

from browser import AWKWARD_ID, visiting
from roadcast.report.document import Chart, Series, Table, Text, write_document


def test_a_table_shows_a_named_index_and_leaves_missing_cells_blank():
    frame = pd.DataFrame(
        {"mae": [1.23456, np.nan], "cells": [12000, 3], "significant": [True, None]},
        pd.Index(["0970", "b"], name="sensor"),
    )
    table = Table("Errors", frame)
    assert table.rows == [["0970", "1.235", "12,000", "yes"], ["b", "", "3", ""]]
    assert table.holds_words == [True, False, False, True]


def test_times_are_drawn_on_the_local_clock():
    times = pd.date_range("2024-07-01 08:00", periods=1, tz="Europe/Berlin")
    trace = Series("speed", times, [np.inf]).trace()
    assert (trace["x"], trace["y"]) == (["2024-07-01T08:00:00"], [None])


def test_text_stays_text_everywhere(tmp_path):
    text = AWKWARD_ID
    blocks = [
        Text(text, f"{text}\n\nsecond"),
        Table(text, pd.DataFrame({text: [text]}), text),
        Chart(text, [Series(text, [text, "0970"], [1, 2])], text, text, kind="bar"),
    ]
    write_document(tmp_path / "page.html", text, text, blocks)
    with visiting((tmp_path / "page.html").as_uri()) as page:
        for selector in ("h1", "h2", "th", "td", ".legendtext", ".xtitle", ".xtick text"):
            assert page.locator(selector).first.text_content() == text
        assert page.locator(".xtick text").last.text_content() == "0970"
        assert page.locator("img").count() == 0

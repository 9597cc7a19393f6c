"""Evaluations and leaderboards as text."""

from collections.abc import Iterable

import pandas as pd

from roadcast.cli.printing import plain, print_scores, print_table
from roadcast.evaluation.leaderboard import Leaderboard
from roadcast.evaluation.leads import lead_groups
from roadcast.evaluation.scores import PARTS, Evaluation

PASS_MARKS = {"geh_under_5": "GEH under 5", "within_20_percent": "Within 20%"}


def print_evaluation(evaluation: Evaluation) -> None:
    names, errors = evaluation.names, evaluation.errors
    pooled = {key: each.pooled() for key, each in errors.items()}
    print_scores(evaluation.heading, names["model"], pooled)
    _print_sentences(evaluation.verdicts.values())
    _print_sentences(evaluation.caveats)
    if excluded := errors["model"].mape_excluded:
        floor = evaluation.backtest.truth.mape_floor
        print(f"MAPE also leaves out {excluded:,} whose truth is under {floor:g}.")

    _print_by_step(evaluation)
    parts = [
        [part, *(each.mae for each in scores.values()), scores["model"].cells]
        for part in PARTS
        if (scores := evaluation.errors_in(part))["model"].cells
    ]
    print_table("MAE by regime", ["", *names.values(), "cells"], parts)
    _print_sentences(_other_scores(evaluation))


def print_robustness(name: str, rises: pd.DataFrame) -> None:
    header = ["corruption", "clean MAE", "MAE", "rise %", "+/- (95%)"]
    print_table(f"{name} with its last 12 readings damaged", header, rises.itertuples(index=False))


def print_leaderboard(leaderboard: Leaderboard) -> None:
    for fold in sorted(leaderboard.protocols):
        table = leaderboard.table(fold)
        print_table(leaderboard.heading(fold), list(table.columns), table.itertuples(index=False))
        _print_sentences([leaderboard.verdict(fold), *leaderboard.caveats(fold)])


def _print_by_step(evaluation: Evaluation) -> None:
    title, header = "MAE by step", ["ahead", *evaluation.names.values()]
    if interval := evaluation.intervals.get("model"):
        title += f", and the {evaluation.level:g}% interval"
        header += ["covered", "width"]
    rows = []
    for label, steps in lead_groups(evaluation.horizon, evaluation.backtest.step).items():
        row = [label, *(errors.at_steps(steps).mae for errors in evaluation.errors.values())]
        if interval:
            coverage, width = (interval[name].at_steps(steps) for name in ("coverage", "width"))
            row += [f"{coverage.value:.1%}" if coverage.cells else "", width.value]
        rows.append(row)
    print_table(title, header, rows)


def _other_scores(evaluation: Evaluation) -> list[str]:
    names = evaluation.names
    sentences = [
        f"The intervals of {names[key]} cover {means['coverage'].value:.1%}; "
        f"pinball {means['pinball'].value:.3f}."
        for key, means in evaluation.intervals.items()
        if means["coverage"].cells
    ]
    for mark, shares in evaluation.pass_marks.items():
        listed = ", ".join(f"{names[key]} {share.value:.1%}" for key, share in shares.items())
        sentences.append(f"{PASS_MARKS[mark]}: {listed}.")
    if (onsets := evaluation.onsets) and onsets.onsets:
        found = f"Of {onsets.onsets:,} onsets of congestion, {onsets.recall:.0%} were foreseen"
        if onsets.recall:
            minutes = onsets.lead_steps * evaluation.network.clock.step / 60
            found += f", a median {minutes:g} min ahead"
        if onsets.warnings:
            found += f"; {onsets.precision:.0%} of {onsets.warnings:,} warnings came true"
        sentences.append(f"{found}.")
    return sentences


def _print_sentences(sentences: Iterable[str]) -> None:
    print("", *map(plain, sentences), sep="\n")

"""Evaluations and leaderboards as text."""

import pandas as pd

from roadcast.cli.printing import print_scores, print_table
from roadcast.evaluation.backtest import BASELINES, Evaluation
from roadcast.evaluation.benchmark import Leaderboard
from roadcast.network import describe_span

PASS_MARKS = {"geh_under_5": "GEH under 5", "within_20_percent": "Within 20%"}


def print_evaluation(evaluation: Evaluation) -> None:
    found, name, clock = evaluation.to_dict(), evaluation.forecaster.name, evaluation.network.clock
    errors, intervals = evaluation.errors, found["intervals"]
    first, last = (clock.time(evaluation.issues[end]) for end in (0, -1))
    title = f"Errors in {evaluation.measure.label}, issued {first} to {last}"
    print_scores(title, name, {key: each.pooled() for key, each in errors.items()})
    print(
        f"{found['cells']:,} cells; MAPE leaves out {found['mape_excluded']:,} "
        f"whose truth is under {found['mape_floor']:g}."
    )
    for baseline, comparison in evaluation.versus.items():
        gap = comparison.overall
        print(
            f"MAE minus {baseline}'s: {gap.difference:+.3f} (95%: {gap.low:+.3f} to "
            f"{gap.high:+.3f}), {'significant' if gap.significant else 'not significant'}."
        )

    by_step = [
        [
            describe_span(step * clock.step),
            *(each.at_step(step).mae for each in errors.values()),
            f"{intervals['coverage_by_step'][step - 1]:.1%}",
            intervals["width_by_step"][step - 1],
        ]
        for step in range(1, evaluation.forecaster.horizon + 1)
    ]
    header = ["ahead", name, *BASELINES, "covered", "width"]
    print_table(f"MAE by step, and the {evaluation.level:g}% interval", header, by_step)
    parts = [
        [part, *(each["mae"] for each in scores.values()), scores["model"]["cells"]]
        for part, scores in found["parts"].items()
    ]
    print_table("MAE by regime", ["", name, *BASELINES, "cells"], parts)

    print(f"\nIntervals cover {intervals['coverage']:.1%}; pinball {intervals['pinball']:.3f}.")
    for mark in PASS_MARKS.keys() & found.keys():
        others = ", ".join(f"{key} {found[mark][key]:.1%}" for key in BASELINES)
        print(f"{PASS_MARKS[mark]}: {found[mark]['model']:.1%} ({others}).")
    if (onsets := evaluation.onsets) and onsets.recall > 0:
        print(
            f"Of {onsets.onsets:,} onsets of congestion, {onsets.recall:.0%} were foreseen, a "
            f"median {onsets.lead_steps * clock.step / 60:g} min ahead; "
            f"{onsets.precision:.0%} of warnings came true."
        )


def print_robustness(name: str, rises: pd.DataFrame) -> None:
    header = ["corruption", "clean MAE", "MAE", "rise %", "+/- (95%)"]
    print_table(f"{name} with its last 12 readings damaged", header, rises.itertuples(index=False))


def print_leaderboard(leaderboard: Leaderboard) -> None:
    frame, trial = leaderboard.to_frame(), leaderboard.results[0].trial
    header = ["model", "track", "MAE", "+/-", "RMSE", "MAPE %", "WAPE %", "gap to the row above"]
    header += ["parameters", "MB", "fit s", "ms/batch"]
    for fold, runs in frame.groupby("fold"):
        rows = [
            [
                run["model"] + "*" * run["cut_short"],
                *(run[name] for name in ("track", "mae", "mae_std", "rmse", "mape", "wape")),
                _verdict(run["gap"], run["p"]),
                int(run["parameters"]),
                *(f"{x:.1f}" for x in (run["model_bytes"] / 1e6, run["fit_seconds"])),
                f"{run['latency_ms']:.1f}",
            ]
            for run in runs.to_dict("records")
        ]
        title = f"Test errors in {trial.protocol.network.measure.label}"
        title += f", split {'/'.join(map(str, trial.protocol.shares))}"
        print_table(title + (f" of the first {fold}%" if fold != 100 else ""), header, rows)
    if trial.budget != 1:
        print(f"Trained for {trial.budget:g} of each recipe's epochs.")
    if frame["cut_short"].any():
        print(f"* cut short by the limit of {trial.minutes:g} minutes.")


def _verdict(gap: float, p: float) -> str:
    return "" if pd.isna(gap) else f"{gap:+.3f}, {'significant' if p < 0.05 else 'not significant'}"

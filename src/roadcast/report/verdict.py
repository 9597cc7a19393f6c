"""An evaluation's or a benchmark's finding, in plain words and with its caveats."""

import math

from roadcast.datasets.simulator import SIMULATED
from roadcast.evaluation.baselines import BASELINES
from roadcast.evaluation.findings import figure, flattered
from roadcast.evaluation.leaderboard import Leaderboard
from roadcast.evaluation.scores import Evaluation
from roadcast.network import Network, describe_span
from roadcast.report.document import Verdict

PASS_MARKS = {
    "geh_under_5": "of forecasts pass the traffic engineers' GEH test: they miss by under five "
    "times the square root of the hourly flow, about 160 in 1,000 vehicles",
    "within_20_percent": "of forecasts are within 20%",
}


def verdict(evaluation: Evaluation) -> Verdict:
    rivals = list(evaluation.backtest.rivals)
    others = {key: key for key in rivals} | dict(reversed(BASELINES.items()))
    if all(gap.tested for gap in evaluation.versus.values()):
        # Beside rivals, the headline has room only for the baseline that is hardest to beat.
        hardest = min(BASELINES, key=lambda key: evaluation.errors[key].mae)
        named = [*rivals, hardest] if rivals else list(others)
        standings = [_standing(evaluation, key, others[key]) for key in named]
        title = f"The forecasts are {', '.join(standings[:-1])} and {standings[-1]}."
    else:
        best = min(others, key=lambda key: evaluation.errors[key].mae)
        ours, theirs = (_amount(evaluation, key) for key in ("model", best))
        title = (
            f"The forecasts are off by {ours} on average, against {theirs} for {others[best]}, "
            "but the period is too short to test the gap."
        )
    if seen := flattered(evaluation.backtest):
        names = " and ".join(model.name for model in seen)
        title = f"These scores flatter {names}, as they include the training data. {title}"
    grounds = "\n\n".join(evaluation.verdicts[key] for key in others)
    caveats = [*_provenance(evaluation.network), *evaluation.caveats]
    return Verdict(title, f"MAE is the average miss. {grounds}", _figures(evaluation), caveats)


def benchmark_verdict(leaderboard: Leaderboard) -> Verdict:
    rows = leaderboard.to_frame().query("fold == 100").to_dict("records")
    winner, runner_up = rows[:2]
    lead = f"its lead over {runner_up['model']}"
    if math.isinf(runner_up["gap_low"]):
        finding = f"but the period is too short to test {lead}"
    elif runner_up["significant"]:
        finding = f"and {lead} is significant"
    else:
        finding = f"but {lead} is not significant"
    network = leaderboard.protocols[100].network
    figures = [
        (f"{figure(row['mae'])} {network.measure.unit or ''}".rstrip(), f"MAE of {row['model']}")
        for row in rows[:4]
    ]
    return Verdict(
        f"{winner['model']} has the lowest error, {finding}.",
        f"MAE is the average miss. {leaderboard.verdict()}",
        figures,
        [*_provenance(network), *leaderboard.caveats()],
    )


def _standing(evaluation: Evaluation, key: str, name: str) -> str:
    gap, theirs = evaluation.versus[key], evaluation.errors[key].mae
    if not gap.significant:
        return f"not clearly different from {name}"
    share = abs(gap.difference) / theirs if theirs else math.inf
    size = "slightly" if share < 0.005 else "far" if share > 10 else f"{share:.0%}"
    return f"{size} {'better' if gap.difference < 0 else 'worse'} than {name}"


def _figures(evaluation: Evaluation) -> list[tuple[str, str]]:
    ahead = describe_span(evaluation.horizon * evaluation.backtest.step)
    figures = [(_amount(evaluation, "model"), f"average miss (MAE), up to {ahead} ahead")]
    if interval := evaluation.intervals.get("model"):
        truth = "totals" if evaluation.backtest.is_totals else "readings"
        caption = f"of {truth} fell inside the {evaluation.level:g}% interval"
        figures.append((f"{interval['coverage'].value:.1%}", caption))
    for mark, shares in evaluation.pass_marks.items():
        figures.append((f"{shares['model'].value:.1%}", PASS_MARKS[mark]))
    if (onsets := evaluation.onsets) and onsets.onsets:
        caption = f"of {onsets.onsets:,} jams were foreseen"
        if onsets.warnings:
            caption += f"; {onsets.precision:.0%} of warnings came true"
        figures.append((f"{onsets.recall:.0%}", caption))
    cells = evaluation.cells
    share = cells.left_out / (cells.scored + cells.left_out)
    return [*figures, (f"{cells.scored:,}", f"forecasts scored; {share:.1%} were left out")]


def _amount(evaluation: Evaluation, key: str) -> str:
    mae = evaluation.errors[key].mae
    return f"{mae:,.{2 if mae >= 0.1 else 4}f} {evaluation.measure.unit or ''}".rstrip()


def _provenance(network: Network) -> list[str]:
    """The one note on the data that changes what the scores mean. The rest are the reader's."""
    return [note for note in network.notes if note == SIMULATED]

"""An evaluation's finding, in plain words."""

import math

from roadcast.evaluation.scores import Evaluation
from roadcast.network import describe_span
from roadcast.report.document import Verdict

PLAIN_NAMES = {"climatology": "the usual pattern", "persistence": "the last reading"}
PASS_MARKS = {
    "geh_under_5": "of forecasts have a GEH under 5",
    "within_20_percent": "of forecasts are within 20%",
}


def verdict(evaluation: Evaluation) -> Verdict:
    model, clock = evaluation.errors["model"], evaluation.network.clock
    ahead = describe_span(evaluation.horizon * clock.step)
    figures = [
        (_amount(evaluation, model.mae), f"mean absolute error, up to {ahead} ahead"),
    ]
    if interval := evaluation.intervals.get("model"):
        caption = f"of readings fell inside the {evaluation.level:g}% interval"
        figures.append((f"{interval['coverage'].value:.1%}", caption))
    for mark, shares in evaluation.pass_marks.items():
        figures.append((f"{shares['model'].value:.1%}", PASS_MARKS[mark]))
    if (onsets := evaluation.onsets) and onsets.recall > 0:
        caption = f"of jams were foreseen; {onsets.precision:.0%} of warnings came true"
        figures.append((f"{onsets.recall:.0%}", caption))
    figures.append((f"{model.cells:,}", "forecasts scored"))
    standing = " and ".join(_standing(evaluation, baseline) for baseline in PLAIN_NAMES)
    grounds = " ".join(_grounds(evaluation, baseline) for baseline in PLAIN_NAMES)
    return Verdict(f"The forecasts are {standing}.", grounds, figures)


def _standing(evaluation: Evaluation, baseline: str) -> str:
    gap, theirs = evaluation.versus[baseline], evaluation.errors[baseline].mae
    if not gap.significant:
        return f"not clearly different from {PLAIN_NAMES[baseline]}"
    share = abs(gap.difference) / theirs if theirs else math.inf
    size = "slightly" if share < 0.005 else "far" if share > 10 else f"{share:.0%}"
    return f"{size} {'better' if gap.difference < 0 else 'worse'} than {PLAIN_NAMES[baseline]}"


def _grounds(evaluation: Evaluation, baseline: str) -> str:
    gap, theirs = evaluation.versus[baseline], evaluation.errors[baseline].mae
    lead = f"{PLAIN_NAMES[baseline].capitalize()} ({baseline}) is off by "
    lead += f"{_amount(evaluation, theirs)} on average"
    if math.isinf(gap.low):
        return f"{lead}; the period is too short to test the gap."
    finding = "significant" if gap.significant else "not significant"
    return f"{lead}, and the gap is {finding} (95% interval {gap.low:+.2f} to {gap.high:+.2f})."


def _amount(evaluation: Evaluation, value: float) -> str:
    return f"{value:,.{2 if value >= 0.1 else 4}f} {evaluation.measure.unit or ''}".rstrip()

"""Climatology-Anchored Residual Learning for Spatio-Temporal Traffic Forecasting."""

from collections.abc import Sequence
from functools import partial

from roadcast.evaluation.protocol import FOLDS
from roadcast.studies import anchoring, rivals
from roadcast.studies.anchoring import CURVES, DAYTYPE, STNET, TCN, ZEROS, published
from roadcast.studies.exhibits import BY_HORIZON, MAE, Published, Rows, gaps, quoted, scores
from roadcast.studies.study import Exhibit, Study

SPEED, FLOW = ("metr-la", "pems-bay"), ("pems03", "pems04", "pems07", "pems08")
PARAMETERS = ("parameters", None)
BASELINES = (ZEROS, DAYTYPE, "climatology")
OURS_NOTE = (
    "The rows named as-published are the paper's models. Ours, under each, use the last value "
    "observed where the paper repeats a missing 0, and a res-* backbone sees the readings less "
    "their climatology. The paper's Res-TCN sees the readings, and its other two backbones see "
    "them less their own mean."
)


def _as_published(tables: Published, beside_ours: bool = False) -> Published:
    """The paper's numbers go to its reading of each learned model. Ours may follow it."""

    def renamed(rows: Rows) -> Rows:
        named = {}
        for model, numbers in rows.items():
            if model in BASELINES or not numbers:
                named[model] = numbers
            else:
                named |= {published(model): numbers} | ({model: ()} if beside_ours else {})
        return named

    return {dataset: renamed(rows) for dataset, rows in tables.items()}


def _significance(table: int, dataset: str, *numbers: Sequence[float]) -> Exhibit:
    rows = [f"{TCN} - {other}" for other in (DAYTYPE, ZEROS, STNET)]
    ours: Rows = {f"res-tcn - {TCN}": (), "res-tcn - res-stnet": ()}
    theirs = dict(zip(rows, numbers, strict=True))
    return gaps(f"Table {table}: significance", {dataset: {**theirs, **ours}})


WEIGHTS = {
    "metr-la": {"seed 42": (0.799, 0.690, 0.527, 0.381, 0.278)},
    "pems-bay": {"seed 42": (0.844, 0.749, 0.575, 0.419, 0.311)},
    "pems03": {"seed 42": (0.551, 0.446, 0.359, 0.302, 0.260)},
    "pems04": {"seed 42": (0.557, 0.467, 0.369, 0.300, 0.253)},
    "pems07": {"seed 42": (0.651, 0.553, 0.451, 0.377, 0.315)},
    "pems08": {"seed 42": (0.629, 0.543, 0.455, 0.396, 0.344)},
}
AVERAGES = {
    "metr-la": (5.14, 4.19, 3.52, 3.77, 3.31),
    "pems-bay": (2.17, 2.58, 1.87, 1.89, 1.75),
    "pems03": (23.80, 24.60, 19.18, 19.52, 18.86),
    "pems04": (31.58, 24.60, 21.21, 21.18, 21.07),
    "pems07": (35.45, 29.30, 24.35, 24.38, 22.10),
    "pems08": (25.29, 21.46, 17.79, 17.85, 15.80),
}
AVERAGED = (ZEROS, "climatology", "res-tcn", "res-stnet", "stid")
STRONG = ("stid:no-anchor", "stid", "gwnet:no-anchor", "gwnet")
HOLIDAY_ROWS = [
    "climatology",
    *(
        published(model + key)
        for model in ("res-dlinear", "res-tcn", "res-stnet")
        for key in ("", ":holiday")
    ),
]

EXHIBITS = [
    scores(
        "Table 2: test MAE on METR-LA",
        [*BY_HORIZON, PARAMETERS],
        _as_published(
            {
                "metr-la": {
                    ZEROS: (4.02, 5.10, 6.80, 5.14, 0),
                    "persistence": (),
                    DAYTYPE: (4.42, 4.42, 4.42, 4.42, 0),
                    "climatology": (4.19, 4.19, 4.19, 4.19, 0),
                    "blend": (),
                    "res-dlinear": (3.65, 4.17, 4.46, 4.02, 59_628),
                    "res-tcn": (3.08, 3.59, 4.08, 3.52, 26_136),
                    "res-stnet": (3.30, 3.90, 4.33, 3.77, 41_800),
                }
            },
            beside_ours=True,
        ),
        OURS_NOTE,
    ),
    scores(
        "Table 3: test MAE on PEMS-BAY",
        [*BY_HORIZON, PARAMETERS],
        _as_published(
            {
                "pems-bay": {
                    ZEROS: (1.60, 2.18, 3.04, 2.17, 0),
                    DAYTYPE: (2.70, 2.70, 2.70, 2.70, 0),
                    "climatology": (2.58, 2.58, 2.58, 2.58, 0),
                    "res-dlinear": (1.58, 2.05, 2.49, 1.98, 93_612),
                    "res-tcn": (1.49, 1.94, 2.35, 1.87, 26_136),
                    "res-stnet": (1.48, 1.94, 2.42, 1.89, 43_688),
                }
            },
            beside_ours=True,
        ),
    ),
    scores(
        "Table 4: average test MAE",
        [MAE],
        _as_published(
            {
                dataset: {model: (mae,) for model, mae in zip(AVERAGED, maes, strict=True)}
                for dataset, maes in AVERAGES.items()
            },
            beside_ours=True,
        ),
        "Its Graph WaveNet column, for speed only, is in Table 7. On flow, the as-published rows "
        "have the holiday climatology in their anchor.",
    ),
    scores(
        "Section 4.1: retraining with the holiday climatology in the anchor",
        BY_HORIZON,
        {dataset: dict.fromkeys(HOLIDAY_ROWS, ()) for dataset in SPEED},
        "The paper says that no average moves by more than 0.14 mph, and that every model still "
        "beats the holiday climatology.",
        ablation=True,
    ),
    quoted("Table 5: others' test MAE on speed", BY_HORIZON, rivals.ANCHORED_SPEED),
    quoted("Table 6: others' test MAE on flow, split 60/20/20", [MAE], rivals.ANCHORED_FLOW),
    scores(
        "Table 7: the anchor under strong models",
        BY_HORIZON,
        _as_published(
            {
                "metr-la": {
                    "stid:no-anchor": (2.94, 3.36, 3.78, 3.29),
                    "stid": (2.98, 3.37, 3.76, 3.31),
                    "gwnet:no-anchor": (2.96, 3.47, 4.15, 3.45),
                    "gwnet": (3.01, 3.48, 3.98, 3.42),
                },
                "pems-bay": {
                    "stid:no-anchor": (1.40, 1.75, 2.08, 1.68),
                    "stid": (1.45, 1.82, 2.15, 1.75),
                    "gwnet:no-anchor": (1.42, 1.84, 2.34, 1.79),
                    "gwnet": (1.49, 1.93, 2.35, 1.87),
                },
            },
            beside_ours=True,
        ),
    ),
    Exhibit(
        "Table 8: the anchor's benefit",
        SPEED,
        list(map(published, STRONG)),
        anchoring.anchor_effect,
        {
            "metr-la": {
                "stid": (-0.018, -0.031, -0.005),
                "gwnet": (0.025, -0.009, 0.056),
                "gwnet 15 min": (-0.045, -0.065, -0.025),
                "gwnet 30 min": (-0.008, -0.042, 0.024),
                "gwnet 60 min": (0.177, 0.124, 0.230),
            },
            "pems-bay": {"stid": (-0.067, -0.080, -0.055), "gwnet": (-0.071, -0.114, -0.035)},
        },
        "MAE without the anchor minus MAE with it: above zero, it helps.",
    ),
    scores(
        "Table 9: training time",
        [("training_seconds", None), ("device", None)],
        _as_published(
            {
                "metr-la": dict(zip(STRONG, [(99,), (121,), (3011,), (3680,)], strict=True)),
                "pems-bay": dict(zip(STRONG, [(278,), (156,), (7786,), (4005,)], strict=True)),
            }
        ),
        "The paper's times are from Apple silicon.",
    ),
    Exhibit(
        "Table 10: size, and latency for 32 windows",
        ["metr-la"],
        list(map(published, ("res-dlinear", "res-tcn", "res-stnet", "stid", "gwnet"))),
        anchoring.sizes,
        _as_published(
            {
                "metr-la": {
                    "res-dlinear": (59_628, 0.24, 0.44),
                    "res-tcn": (26_136, 0.10, 4.91),
                    "res-stnet": (41_800, 0.17, 7.02),
                    "stid": (117_112, 0.47, 1.13),
                    "gwnet": (309_444, 1.24, 42.11),
                }
            }
        ),
        "The paper's count for Graph WaveNet is not that of the sizes in its Table 1, used here.",
    ),
    scores(
        "Table 11: ablating the anchor and the graph",
        BY_HORIZON,
        _as_published(
            {
                "metr-la": {
                    "res-stnet": (3.30, 3.90, 4.33, 3.77),
                    "res-stnet:climatology-only": (4.09, 4.19, 4.29, 4.17),
                    "res-stnet:no-anchor": (4.44, 4.72, 5.14, 4.72),
                    "res-stnet:fixed-graph": (3.30, 3.89, 4.31, 3.76),
                    "res-stnet:zero-graph": (3.28, 3.87, 4.29, 3.74),
                },
                "pems-bay": {
                    "res-stnet": (1.48, 1.94, 2.42, 1.89),
                    "res-stnet:climatology-only": (2.60, 2.64, 2.67, 2.63),
                    "res-stnet:no-anchor": (3.45, 3.59, 3.76, 3.58),
                    "res-stnet:fixed-graph": (1.51, 1.98, 2.45, 1.92),
                    "res-stnet:zero-graph": (1.49, 1.96, 2.44, 1.90),
                },
            },
            beside_ours=True,
        ),
        ablation=True,
    ),
    _significance(
        12, "metr-la", (-0.904, -1.008, -0.810), (-1.625, -1.984, -1.307), (-0.256, -0.343, -0.184)
    ),
    _significance(
        13, "pems-bay", (-0.829, -0.905, -0.761), (-0.308, -0.365, -0.247), (-0.022, -0.028, -0.017)
    ),
    _significance(
        14, "pems03", (-6.979, -8.420, -5.736), (-4.619, -5.981, -3.179), (-0.339, -0.420, -0.259)
    ),
    _significance(
        15, "pems04", (-6.653, -7.944, -5.491), (-10.370, -11.414, -9.343), (0.034, -0.018, 0.090)
    ),
    _significance(
        16,
        "pems07",
        (-10.647, -11.496, -9.831),
        (-11.101, -12.438, -9.839),
        (-0.032, -0.078, 0.013),
    ),
    _significance(
        17, "pems08", (-8.936, -9.790, -8.137), (-7.501, -8.412, -6.600), (-0.066, -0.108, -0.026)
    ),
    scores(
        "Table 18: mean and deviation over seeds",
        [("mae", 3), MAE],
        _as_published(
            {
                "metr-la": {
                    "res-dlinear": (3.651, 4.023, 0.000, 0.001),
                    "res-tcn": (3.085, 3.523, 0.008, 0.007),
                    "res-stnet": (3.308, 3.769, 0.012, 0.005),
                    "stid": (2.977, 3.306, 0.005, 0.003),
                },
                "pems-bay": {
                    "res-dlinear": (1.580, 1.978, 0.001, 0.001),
                    "res-tcn": (1.505, 1.884, 0.013, 0.014),
                    "res-stnet": (1.491, 1.900, 0.006, 0.008),
                    "stid": (1.453, 1.746, 0.002, 0.003),
                },
            }
        ),
        spread=True,
    ),
    Exhibit(
        "Table 19: test MAE in rolling-origin folds",
        SPEED + FLOW,
        [TCN, ZEROS, DAYTYPE],
        anchoring.folds,
        {
            "metr-la": {TCN: (3.61, 3.48, 3.52, 3.52)},
            "pems-bay": {TCN: (2.04, 1.79, 1.91, 1.87)},
            "pems03": {TCN: (15.92, 16.01, 16.58, 19.18)},
            "pems04": {TCN: (20.74, 22.88, 21.47, 21.21)},
            "pems07": {TCN: (23.36, 24.20, 25.73, 24.35)},
            "pems08": {TCN: (18.45, 18.05, 18.81, 17.79)},
        },
        folds=FOLDS,
    ),
    Exhibit(
        "Table 20: the learned weight of persistence",
        SPEED + FLOW,
        [TCN],
        anchoring.weights_at((1, 3, 6, 9, 12)),
        WEIGHTS,
    ),
    Exhibit(
        "Table 21: that weight across seeds",
        SPEED,
        [TCN],
        anchoring.weights_at((1, 6, 12)),
        {
            "metr-la": {
                "seed 42": (0.799, 0.527, 0.278),
                "seed 1": (0.803, 0.532, 0.281),
                "seed 2": (0.802, 0.535, 0.286),
            },
            "pems-bay": {
                "seed 42": (0.844, 0.575, 0.311),
                "seed 1": (0.842, 0.559, 0.275),
                "seed 2": (0.845, 0.565, 0.290),
            },
        },
        over_seeds=True,
    ),
    Exhibit("Figure 1: error by horizon, speed", SPEED, CURVES, anchoring.error_curves),
    Exhibit("Figure 2: error by horizon, flow", FLOW, CURVES, anchoring.error_curves),
    Exhibit(
        "Figure 3: the weight of persistence",
        SPEED + FLOW,
        [TCN, "res-tcn"],
        partial(anchoring.weight_curve, WEIGHTS),
    ),
]

STUDY = Study(
    "Climatology-anchored residual learning",
    EXHIBITS,
    (42, 1, 2),
    split=(70, 10, 20),
    # The paper does not say so, but its errors and weights on flow are those of this anchor.
    settings={dataset: {"as-published": {"key": "holiday"}} for dataset in FLOW},
)

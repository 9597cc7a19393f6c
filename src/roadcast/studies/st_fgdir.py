"""ST-FGDIR: forecast-gain-guided routing of deviation corrections."""

from roadcast.studies import ceiling, damage, rivals, routing
from roadcast.studies.exhibits import MAE, MAPE, RMSE, quoted, scores
from roadcast.studies.study import Exhibit, Study

DATASETS = ("metr-la", "pems-bay", "pems04", "pems08")
BY_HORIZON = [(metric, step) for step in (3, 6, 12) for metric in ("mae", "rmse", "mape")]
ERRORS = [MAE, RMSE, MAPE]
STID, FALLBACK = rivals.OUR_BUILDS["STID"], "st-fgdir:fallback"
REMEDIES = ("st-fgdir:extended", "st-fgdir:recurrent", "st-fgdir:tuned")
ROBUST = ("st-fgdir", "st-fgdir:no-srex", "st-fgdir:no-false-activation")

# MAE and RMSE on each dataset in turn.
ABLATIONS = {
    "st-fgdir:stable-only": (2.908, 6.002, 1.516, 3.487, 18.154, 29.382, 13.949, 23.247),
    "st-fgdir:always-on": (2.900, 5.994, 1.513, 3.481, 18.121, 29.356, 13.913, 23.266),
    "st-fgdir:no-anchor": (2.980, 6.134, 1.554, 3.565, 18.623, 30.081, 14.322, 23.791),
    "st-fgdir:no-statistical": (2.931, 6.055, 1.531, 3.520, 18.332, 29.650, 14.072, 23.464),
    "st-fgdir:no-prototypes": (2.910, 6.011, 1.516, 3.492, 18.166, 29.431, 13.958, 23.284),
    "st-fgdir:no-gain-supervision": (2.923, 6.041, 1.525, 3.508, 18.280, 29.577, 14.033, 23.404),
    "st-fgdir:no-srex": (2.914, 6.024, 1.520, 3.499, 18.215, 29.493, 13.991, 23.344),
    "st-fgdir:no-false-activation": (2.889, 5.972, 1.508, 3.466, 18.046, 29.227, 13.864, 23.116),
    "st-fgdir:single-stage": (2.999, 6.184, 1.563, 3.596, 18.746, 30.224, 14.405, 23.957),
    "st-fgdir": (2.880, 5.950, 1.503, 3.455, 17.990, 29.140, 13.820, 23.040),
}
BY_STEP = [
    (0.5248, 15.249, 15.222, 15.112),
    (0.5244, 15.975, 15.946, 15.831),
    (0.5244, 16.520, 16.490, 16.371),
    (0.5242, 17.064, 17.034, 16.911),
    (0.5242, 17.610, 17.577, 17.450),
    (0.5244, 17.972, 17.940, 17.810),
    (0.5239, 18.334, 18.304, 18.170),
    (0.5241, 18.881, 18.845, 18.710),
    (0.5241, 19.425, 19.389, 19.249),
    (0.5240, 19.968, 19.934, 19.789),
    (0.5243, 20.333, 20.296, 20.149),
    (0.5240, 20.515, 20.476, 20.329),
]

EXHIBITS = [
    scores(
        "Table 3: speed, by horizon",
        BY_HORIZON,
        rivals.with_our_builds(
            {
                "metr-la": {"st-fgdir": (2.58, 5.01, 6.42, 2.95, 6.01, 7.84, 3.24, 7.03, 9.30)},
                "pems-bay": {"st-fgdir": (1.22, 2.59, 2.54, 1.52, 3.56, 3.41, 1.89, 4.32, 4.39)},
            },
            rivals.FGDIR_SPEED,
        ),
        rivals.OUR_BUILDS_NOTE,
    ),
    scores(
        "Table 3: flow",
        ERRORS,
        rivals.with_our_builds(
            {
                "pems04": {"st-fgdir": (17.99, 29.14, 12.13)},
                "pems08": {"st-fgdir": (13.82, 23.04, 9.06)},
            },
            rivals.FGDIR_FLOW,
        ),
        rivals.OUR_BUILDS_NOTE,
    ),
    quoted("Table 3: its rivals on speed", BY_HORIZON, rivals.FGDIR_SPEED),
    quoted("Table 3: its rivals on flow", ERRORS, rivals.FGDIR_FLOW),
    scores(
        "Table 4: costs",
        [(x, None) for x in ("parameters", "training_seconds", "latency_ms", "peak_gib", "device")],
        {"pems04": {"st-fgdir": (8983, 220, 47, 2.3), STID: (121_000, 20, 1.1, 0.3)}},
        "The paper's are from an RTX 4090, four epochs and batches of 16; our latency is for 32 "
        "windows, and memory is measured only on a GPU. It gives ST-SSDL 182K parameters, 288 s, "
        "52 ms and 1.5 GiB.",
    ),
    scores(
        "Table 5: ablations",
        [MAE, RMSE],
        {
            dataset: {model: row[2 * at : 2 * at + 2] for model, row in ABLATIONS.items()}
            for at, dataset in enumerate(DATASETS)
        },
        ablation=True,
    ),
    Exhibit(
        "Figure 4: the gate against the gain",
        DATASETS,
        ["st-fgdir"],
        routing.by_decile,
        {
            dataset: {"st-fgdir": (rho,)}
            for dataset, rho in zip(DATASETS, (0.50, 0.49, 0.53, 0.51), strict=True)
        },
    ),
    Exhibit(
        "Table 6: routing by step",
        ["pems04"],
        ["st-fgdir"],
        routing.by_step,
        {"pems04": {f"step {step}": row for step, row in enumerate(BY_STEP, 1)}},
    ),
    Exhibit("Figure 5: two cases", ["pems08"], ["st-fgdir"], routing.cases),
    Exhibit(
        "Figure 6: the rise in MAE under corruption, with Table 7",
        DATASETS,
        ROBUST,
        damage.error_rises,
        {
            "pems04": {
                "st-fgdir, points": (11.6, 20.077, 17.990),
                "st-fgdir, block": (14.3, 20.563, 17.990),
                "st-fgdir, noise": (7.2, 19.285, 17.990),
            }
        },
        "Ten paired realisations over every seventh test window, with 95% t-intervals. Over its "
        "four datasets the paper's mean rise is 9.38%; 12.27% without sREx, 13.34% without the "
        "false-activation loss, and 17.45% for ST-SSDL. On PEMS04 it gives DIST 13.8%, 16.7% and "
        "6.6% from a clean 17.890.",
        ablation=True,
    ),
    Exhibit(
        "Figure 6: variance of stable risk, and mean positive gate increment",
        DATASETS,
        ROBUST,
        damage.invariance,
        note="In the paper, sREx cuts the variance by 43% and the false-activation loss cuts the "
        "increment by 69%.",
        ablation=True,
    ),
    Exhibit(
        "Figure 7: joint fine-tuning, at the paper's budget and beyond",
        ["pems04"],
        ["st-fgdir:extended", "st-fgdir"],
        routing.training_curves,
    ),
    scores(
        "Remedies: longer training, an autoregressive decoder, and tuning",
        [MAE, RMSE, ("parameters", None)],
        {
            dataset: {"st-fgdir": ABLATIONS["st-fgdir"][2 * at : 2 * at + 2]}
            | dict.fromkeys(REMEDIES, ())
            for at, dataset in enumerate(DATASETS)
        },
    ),
    Exhibit(
        "Ceiling: what any gate could gain",
        DATASETS,
        ["st-fgdir", FALLBACK],
        ceiling.ceilings,
        note="Not in the paper. A perfect gate knows the outcome; its control has the correction's "
        "sign drawn at random. A probe is a wider network that reads the router's evidence. It "
        "learns on the first half of every seventh test window, and all are scored on the second.",
    ),
    Exhibit(
        "Fallback: routing against always-on, under corruption",
        DATASETS,
        ["st-fgdir", FALLBACK],
        damage.under_corruption,
        note="Not in the paper. One realisation, over every seventh test window. Always-on is "
        "the corrected candidate.",
    ),
    Exhibit(
        "Noise: the rise in MAE, in percent, by where the noise falls",
        DATASETS,
        ["st-fgdir", STID],
        damage.noise_rises,
        note="Not in the paper. Its deviation is half that of all the training readings, or in "
        "the last column half that of each sensor's window, which is how training scales it.",
    ),
]

STUDY = Study(
    "ST-FGDIR",
    EXHIBITS,
    seeds=(0,),
    stand_ins={"pems04": "pems08"},
    settings={
        "pems-bay": {"st-fgdir": {"width": 12}},
        "pems04": {"st-fgdir": {"width": 12}},
        "pems08": {"st-fgdir": {"joint_epochs": 2}},
    },
)

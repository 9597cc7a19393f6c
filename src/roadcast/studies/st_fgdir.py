"""ST-FGDIR: forecast-gain-guided routing of deviation corrections."""

from roadcast.studies import routing
from roadcast.studies.exhibits import MAE, MAPE, RMSE, quoted, scores
from roadcast.studies.study import Exhibit, Study

DATASETS = ("metr-la", "pems-bay", "pems04", "pems08")
BY_HORIZON = [(metric, step) for step in (3, 6, 12) for metric in ("mae", "rmse", "mape")]
TUNED = "st-fgdir:tuned"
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
# MAE on METR-LA and PEMS-BAY at 15, 30 and 60 minutes, then on PEMS04 and PEMS08.
RIVALS = {
    "DCRNN": (2.67, 3.12, 3.54, 1.31, 1.65, 1.97, 19.63, 15.22),
    "STGCN": (2.75, 3.15, 3.60, 1.36, 1.70, 2.02, 19.57, 16.08),
    "GWNet": (2.69, 3.08, 3.51, 1.30, 1.63, 1.99, 18.53, 14.40),
    "MTGNN": (2.69, 3.05, 3.47, 1.33, 1.66, 1.95, 19.17, 15.18),
    "AGCRN": (2.85, 3.20, 3.59, 1.35, 1.67, 1.94, 19.38, 15.32),
    "STID": (2.82, 3.19, 3.55, 1.31, 1.64, 1.91, 18.38, 14.21),
    "MegaCRN": (2.62, 3.01, 3.48, 1.28, 1.60, 1.89, 18.69, 14.83),
    "STDN": (2.83, 3.21, 3.57, 1.36, 1.69, 1.92, 18.40, 14.25),
    "ST-SSDL": (2.60, 2.96, 3.37, 1.26, 1.57, 1.86, 18.08, 13.86),
    "TRL-DAG": (2.73, 3.16, 3.55, 1.29, 1.61, 1.92, 19.05, 15.14),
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
        {
            "metr-la": {"st-fgdir": (2.58, 5.01, 6.42, 2.95, 6.01, 7.84, 3.24, 7.03, 9.30)},
            "pems-bay": {"st-fgdir": (1.22, 2.59, 2.54, 1.52, 3.56, 3.41, 1.89, 4.32, 4.39)},
        },
    ),
    scores(
        "Table 3: over all steps",
        [MAE, RMSE, MAPE, ("parameters", None)],
        {
            "metr-la": {"st-fgdir": (2.880, 5.950), TUNED: ()},
            "pems-bay": {"st-fgdir": (1.503, 3.455)},
            "pems04": {"st-fgdir": (17.99, 29.14, 12.13, 8983)},
            "pems08": {"st-fgdir": (13.82, 23.04, 9.06)},
        },
    ),
    quoted(
        "Table 3: its rivals on speed",
        [("mae", step) for step in (3, 6, 12)],
        {
            "metr-la": {name: maes[:3] for name, maes in RIVALS.items()},
            "pems-bay": {name: maes[3:6] for name, maes in RIVALS.items()},
        },
    ),
    quoted(
        "Table 3: its rivals on flow",
        [MAE],
        {
            "pems04": {name: maes[6:7] for name, maes in RIVALS.items()},
            "pems08": {name: maes[7:] for name, maes in RIVALS.items()},
        },
    ),
    scores(
        "Table 4: costs",
        [(x, None) for x in ("parameters", "training_seconds", "latency_ms", "peak_gib", "device")],
        {"pems04": {"st-fgdir": (8983, 220, 47, 2.3)}},
        "The paper's are from an RTX 4090 and batches of 16; our latency is for 32 windows, and "
        "memory is measured only on a GPU. It gives STID 121K parameters, 20 s, 1.1 ms and "
        "0.3 GiB, and ST-SSDL 182K, 288 s, 52 ms and 1.5 GiB.",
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
        routing.error_rises,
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
        routing.invariance,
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
]

STUDY = Study(
    "ST-FGDIR",
    EXHIBITS,
    seeds=(0,),
    stand_ins={"pems04": "pems08"},
    settings={"pems-bay": {"width": 12}, "pems04": {"width": 12}, "pems08": {"joint_epochs": 2}},
)

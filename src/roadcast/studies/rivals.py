"""Other people's models, with the scores that each paper quotes for them."""

from roadcast.studies.exhibits import Published

OUR_BUILDS = {"STID": "stid:no-anchor", "Graph WaveNet": "gwnet:no-anchor"}
OUR_BUILDS_NOTE = (
    "STID and Graph WaveNet are our builds, with the sizes, Huber loss and training of the "
    "anchored-residual paper, not their authors' own."
)


def with_our_builds(rows: Published, rivals: Published) -> Published:
    """A paper's own `rows`, then a row for each of its `rivals` that we can run."""
    return {
        dataset: {**own, **{model: rivals[dataset][name] for name, model in OUR_BUILDS.items()}}
        for dataset, own in rows.items()
    }


# Its Table 5 and section 4.3: MAE at 15, 30 and 60 minutes, and over all steps.
ANCHORED_SPEED: Published = {
    "metr-la": {
        "AGCRN": (2.85, 3.20, 3.59, None),
        "MTGNN": (2.69, 3.05, 3.47, None),
        "GMAN": (2.80, 3.12, 3.44, None),
        "MegaCRN": (2.52, 2.93, 3.38, None),
        "STAEformer": (2.65, 2.97, 3.34, None),
        "SimST (GRU)": (None, None, None, 3.16),
        "DCRNN": (2.77, 3.15, 3.60, None),
        "Graph WaveNet": (2.69, 3.07, 3.53, None),
    },
    "pems-bay": {
        "AGCRN": (1.35, 1.67, 1.94, None),
        "MTGNN": (1.33, 1.66, 1.95, None),
        "GMAN": (1.35, 1.65, 1.92, None),
        "MegaCRN": (1.28, 1.60, 1.88, None),
        "STAEformer": (1.31, 1.62, 1.88, None),
        "SimST (GRU)": (None, None, None, 1.57),
    },
}

# Its Table 6: MAE.
ANCHORED_FLOW: Published = {
    "pems03": {
        "AGCRN": (15.24,),
        "MTGNN": (14.85,),
        "GMAN": (16.87,),
        "STAEformer": (15.35,),
    },
    "pems04": {
        "AGCRN": (19.38,),
        "MTGNN": (19.17,),
        "GMAN": (19.14,),
        "STAEformer": (18.22,),
        "SimST (GRU)": (19.19,),
    },
    "pems07": {
        "AGCRN": (20.57,),
        "MTGNN": (20.89,),
        "GMAN": (20.97,),
        "STAEformer": (19.14,),
        "SimST (GRU)": (20.14,),
    },
    "pems08": {
        "AGCRN": (15.32,),
        "MTGNN": (15.18,),
        "GMAN": (15.31,),
        "STAEformer": (13.46,),
        "SimST (GRU)": (14.99,),
    },
}

# Its Table 3: MAE, RMSE and MAPE at 15 minutes, then at 30, then at 60.
FGDIR_SPEED: Published = {
    "metr-la": {
        "DCRNN": (2.67, 5.16, 6.86, 3.12, 6.27, 8.42, 3.54, 7.47, 10.32),
        "STGCN": (2.75, 5.29, 7.10, 3.15, 6.35, 8.62, 3.60, 7.43, 10.35),
        "Graph WaveNet": (2.69, 5.15, 6.99, 3.08, 6.20, 8.47, 3.51, 7.28, 9.96),
        "MTGNN": (2.69, 5.16, 6.89, 3.05, 6.13, 8.16, 3.47, 7.21, 9.70),
        "AGCRN": (2.85, 5.53, 7.63, 3.20, 6.52, 9.00, 3.59, 7.45, 10.47),
        "STID": (2.82, 5.53, 7.75, 3.19, 6.57, 9.39, 3.55, 7.55, 10.95),
        "MegaCRN": (2.62, 5.04, 6.68, 3.01, 6.13, 8.18, 3.48, 7.31, 9.98),
        "STDN": (2.83, 5.84, 7.78, 3.21, 6.92, 9.40, 3.57, 7.80, 10.98),
        "ST-SSDL": (2.60, 5.02, 6.62, 2.96, 6.04, 7.92, 3.37, 7.17, 9.48),
        "TRL-DAG": (2.73, 5.32, 7.27, 3.16, 6.41, 8.68, 3.55, 7.37, 10.28),
    },
    "pems-bay": {
        "DCRNN": (1.31, 2.76, 2.73, 1.65, 3.75, 3.71, 1.97, 4.60, 4.68),
        "STGCN": (1.36, 2.88, 2.86, 1.70, 3.84, 3.79, 2.02, 4.63, 4.72),
        "Graph WaveNet": (1.30, 2.73, 2.71, 1.63, 3.73, 3.73, 1.99, 4.60, 4.71),
        "MTGNN": (1.33, 2.80, 2.81, 1.66, 3.77, 3.75, 1.95, 4.50, 4.62),
        "AGCRN": (1.35, 2.88, 2.91, 1.67, 3.82, 3.81, 1.94, 4.50, 4.55),
        "STID": (1.31, 2.79, 2.78, 1.64, 3.73, 3.73, 1.91, 4.42, 4.55),
        "MegaCRN": (1.28, 2.71, 2.67, 1.60, 3.68, 3.59, 1.89, 4.45, 4.48),
        "STDN": (1.36, 2.96, 2.91, 1.69, 3.94, 3.81, 1.92, 4.58, 4.54),
        "ST-SSDL": (1.26, 2.65, 2.60, 1.57, 3.59, 3.49, 1.86, 4.34, 4.35),
        "TRL-DAG": (1.29, 2.75, 2.78, 1.61, 3.70, 3.66, 1.92, 4.50, 4.56),
    },
}

# Its Table 3: MAE, RMSE and MAPE.
FGDIR_FLOW: Published = {
    "pems04": {
        "DCRNN": (19.63, 31.26, 13.59),
        "STGCN": (19.57, 31.38, 13.44),
        "Graph WaveNet": (18.53, 29.92, 12.89),
        "MTGNN": (19.17, 31.70, 13.37),
        "AGCRN": (19.38, 31.25, 13.40),
        "STID": (18.38, 29.95, 12.04),
        "MegaCRN": (18.69, 30.54, 12.71),
        "STDN": (18.40, 30.22, 12.50),
        "ST-SSDL": (18.08, 29.64, 12.36),
        "TRL-DAG": (19.05, 31.29, 12.30),
    },
    "pems08": {
        "DCRNN": (15.22, 24.17, 10.21),
        "STGCN": (16.08, 25.39, 10.60),
        "Graph WaveNet": (14.40, 23.39, 9.21),
        "MTGNN": (15.18, 24.24, 10.20),
        "AGCRN": (15.32, 24.41, 10.03),
        "STID": (14.21, 23.28, 9.27),
        "MegaCRN": (14.83, 23.92, 9.64),
        "STDN": (14.25, 24.39, 10.67),
        "ST-SSDL": (13.86, 23.10, 9.17),
        "TRL-DAG": (15.14, 24.42, 9.63),
    },
}

# Its Table 1: MAE, RMSE and MAPE.
MEMD: Published = {
    "pems04": {
        "HA": (24.50, 39.83, 16.60),
        "VAR": (21.87, 32.26, 15.70),
        "LSTM": (21.37, 33.31, 15.21),
        "DCRNN": (24.71, 38.12, 17.12),
        "STGCN": (22.70, 35.55, 14.59),
        "Graph WaveNet": (20.65, 33.08, 14.66),
        "MTGNN": (20.08, 32.56, 13.96),
        "STFGNN": (20.83, 32.09, 14.02),
        "STGNCDE": (20.21, 32.09, 13.76),
        "DMSTGCN": (23.59, 36.83, 16.43),
        "D2STGNN": (20.55, 32.99, 13.82),
        "ASTGCN": (22.93, 35.22, 16.56),
        "GMAN": (20.14, 32.60, 14.20),
        "STID": (20.58, 32.79, 14.38),
        "Traffic Transformer": (19.75, 32.35, 12.82),
    },
    "pems08": {
        "HA": (21.19, 36.64, 13.82),
        "VAR": (18.66, 27.35, 12.81),
        "LSTM": (17.38, 26.27, 12.63),
        "DCRNN": (17.86, 28.83, 12.45),
        "STGCN": (18.61, 28.16, 13.12),
        "Graph WaveNet": (16.23, 25.02, 12.43),
        "MTGNN": (16.39, 25.93, 10.17),
        "STFGNN": (16.46, 25.81, 10.92),
        "STGNCDE": (16.45, 25.81, 10.92),
        "DMSTGCN": (18.65, 29.14, 12.01),
        "D2STGNN": (16.69, 26.41, 11.17),
        "ASTGCN": (18.61, 28.16, 13.08),
        "GMAN": (16.31, 25.92, 11.13),
        "STID": (16.58, 26.89, 11.33),
        "Traffic Transformer": (15.79, 24.88, 9.93),
    },
}

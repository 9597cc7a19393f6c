"""python -m roadcast.pretraining DATA, which `make weights` runs."""

import logging
from pathlib import Path

import typer

from roadcast.forecasting.anchor import SHIPPED
from roadcast.pretraining.build import build


def main(data: Path, output: Path = SHIPPED, share: float = 1.0) -> None:
    """Rebuild the pretrained weights from the networks in the folder DATA."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    build(data, output, share)


if __name__ == "__main__":
    typer.run(main)

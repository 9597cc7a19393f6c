"""The models, and what a model of your own is built from."""

from roadcast.models.base import Model, Setup
from roadcast.training.recipe import Optimiser, Stage
from roadcast.windows.batch import Batch, Prediction, Targets
from roadcast.windows.gather import Inputs

__all__ = ["Batch", "Inputs", "Model", "Optimiser", "Prediction", "Setup", "Stage", "Targets"]

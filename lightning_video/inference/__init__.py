"""Putting a trained model to work."""

from lightning_video.inference.predictor import Prediction, Predictor

__all__ = ["Prediction", "Predictor"]

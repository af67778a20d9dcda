"""The plain supervised baselines."""

from lightning_video.tasks.base import Task
from lightning_video.tasks.classification import ClipClassification
from lightning_video.tasks.detection import OnlineDetection
from lightning_video.tasks.forecasting import Forecasting

__all__ = ["ClipClassification", "Forecasting", "OnlineDetection", "Task"]

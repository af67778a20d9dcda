"""Temporal DINO: A Self-supervised Video Strategy to Enhance Action Prediction."""

from lightning_tdino.callbacks import EMATeacherCallback
from lightning_tdino.mixin import TemporalDINOMixin
from lightning_tdino.module import TemporalDINOModule

__all__ = ["EMATeacherCallback", "TemporalDINOMixin", "TemporalDINOModule"]

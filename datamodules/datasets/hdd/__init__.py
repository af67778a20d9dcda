"""The Honda Research Institute Driving Dataset."""

from datamodules.datasets.hdd.module import HDDDataModule

__all__ = ["HDDDataModule"]

"""The ROad event Awareness Dataset."""

from datamodules.datasets.road.module import ROADDataModule

__all__ = ["ROADDataModule"]

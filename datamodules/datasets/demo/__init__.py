"""Generated drives, so that everything can be tried without a download."""

from datamodules.datasets.demo.module import DemoDataModule

__all__ = ["DemoDataModule"]

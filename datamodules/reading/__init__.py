"""Exact frames from video files and folders of images."""

from datamodules.reading.folder import IMAGE_SUFFIXES
from datamodules.reading.opening import VIDEO_SUFFIXES
from datamodules.reading.reader import VideoReader

__all__ = ["IMAGE_SUFFIXES", "VIDEO_SUFFIXES", "VideoReader"]

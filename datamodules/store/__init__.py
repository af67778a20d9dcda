"""The frame store: each video decoded once, then any window of it read without seeking."""

from datamodules.store.frame_store import Cache, FrameStore, default_cache_dir

__all__ = ["Cache", "FrameStore", "default_cache_dir"]

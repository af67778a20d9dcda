"""Self-discovery learning (Wang, "Driving behavior recognition via self-discovery learning")."""

from lightning_sdl.callbacks import DictionaryUpdateCallback, FeatureUpdateScheduler
from lightning_sdl.mixin import SDLMixin
from lightning_sdl.module import SDLModule

__all__ = ["DictionaryUpdateCallback", "FeatureUpdateScheduler", "SDLMixin", "SDLModule"]

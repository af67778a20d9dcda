"""Networks from video (B, T, 3, H, W) to features."""

from lightning_video.backbones.base import Backbone, CausalBackbone, State
from lightning_video.backbones.frame_lstm import FrameLSTM
from lightning_video.backbones.small_cnn import SmallCNN

__all__ = ["Backbone", "CausalBackbone", "FrameLSTM", "SmallCNN", "State"]

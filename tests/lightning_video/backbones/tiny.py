"""Every backbone at a size that runs in milliseconds on 32 px frames."""

from collections.abc import Callable

from torch import nn

from lightning_video.backbones import FrameLSTM, SmallCNN

TINY_BACKBONES: dict[str, Callable[[], nn.Module]] = {
    "frame_lstm": lambda: FrameLSTM(SmallCNN(widths=(4, 8, 8, 8), grid=2, norm="group"), hidden_size=16),
}

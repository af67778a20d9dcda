"""Backbones and clips for tests to work on."""

import torch

from tests.lightning_video.backbones.tiny import TINY_BACKBONES

CAUSAL = ["frame_lstm", "transformer", "e2e_load"]


def scrambled(model):
    """In eval mode with noise on every weight, so that no branch is silent because it starts at zero."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.15 * torch.randn_like(parameter)
    return model.eval()


def tiny(name, **changes):
    return scrambled(TINY_BACKBONES[name](**changes))


def clip(length, height=32, width=32, batch=2):
    return torch.rand(batch, length, 3, height, width)


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)

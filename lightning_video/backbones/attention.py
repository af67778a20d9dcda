"""Attention by the fastest kernel for the device and precision.

In half precision, a CPU runs two matrix products several times faster than torch's fused kernel.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def in_cpu_autocast(tokens: Tensor) -> bool:
    return tokens.device.type == "cpu" and torch.is_autocast_enabled("cpu")


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """Takes three tensors (B, heads, N, d), and what to add to the logits."""
    bias = bias.to(queries.dtype)
    if not in_cpu_autocast(queries):
        return F.scaled_dot_product_attention(queries, keys, values, bias)
    return (queries * queries.shape[-1] ** -0.5 @ keys.mT).add_(bias).softmax(-1) @ values


def choose_kernels_at_run_time(timm_model: nn.Module) -> None:
    for layer in timm_model.modules():
        if getattr(layer, "fused_attn", False):
            layer.register_forward_pre_hook(_choose_kernel)


def _choose_kernel(layer: Any, inputs: tuple[Tensor, ...]) -> None:
    layer.fused_attn = not (inputs and in_cpu_autocast(inputs[0]))

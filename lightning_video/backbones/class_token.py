"""A ViT that is read at its class token needs no other token after its last attention."""

from typing import Any

from torch import Tensor, nn


def reads_only_class_token(model: Any) -> bool:
    from timm.models.vision_transformer import Block, VisionTransformer

    plain = type(model) is VisionTransformer and type(model.blocks[-1]) is Block
    return plain and model.global_pool == "token" and model.attn_pool is None


class ClassTokenBlock(nn.ModuleDict):
    """Stands in for timm's last block, with its layers under their names: (N, tokens, D) to (N, 1, D)."""

    def __init__(self, block: nn.Module) -> None:
        super().__init__(dict(block.named_children()))

    def forward(self, tokens: Tensor) -> Tensor:
        token = tokens[:, :1] + self["drop_path1"](self["ls1"](self["attn"](self["norm1"](tokens))[:, :1]))
        return token + self["drop_path2"](self["ls2"](self["mlp"](self["norm2"](token))))

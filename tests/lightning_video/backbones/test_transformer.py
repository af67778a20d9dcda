import pytest
import timm
import torch
import torch.nn.functional as F

from lightning_video.backbones import SpatioTemporalTransformer
from tests.lightning_video.backbones.subjects import assert_same, clip, scrambled, tiny


def attend_over_time(layer, tokens):
    """For one video (T, N, D), a frame and a lag at a time."""
    q, k, v = layer.qkv(layer.norm(tokens)).unflatten(-1, (3, layer.heads, -1)).unbind(2)
    outputs = []
    for now in range(len(tokens)):
        lags = range(min(now + 1, layer.window))
        logits = [
            (q[now] * k[now - lag]).sum(-1) / q.shape[-1] ** 0.5 + layer.lag_bias[:, lag] for lag in lags
        ]
        weights = torch.stack(logits).softmax(dim=0)
        outputs.append(sum(weights[lag, ..., None] * v[now - lag] for lag in lags).flatten(1))
    return layer.output(torch.stack(outputs))


def reference(model, video):
    """Equations 1 to 3 of the SDL paper, on a 3D convolution's tubelets."""
    vit, projection = model.spatial, model.spatial.patch_embed.proj
    kernel = projection.weight.unflatten(1, (model.tubelet, 3)).transpose(1, 2)
    frames = F.pad((video.transpose(0, 1) - 0.5) / 0.5, (0, 0, 0, 0, model.tubelet - 1, 0))
    tokens = F.conv3d(frames, kernel, projection.bias, stride=(1, 16, 16)).flatten(2).permute(1, 2, 0)
    tokens = torch.cat([vit.cls_token.expand(len(video), 1, -1), tokens], dim=1) + vit.pos_embed
    for block, temporal in zip(vit.blocks, model.temporal, strict=True):
        tokens = tokens + block.attn(block.norm1(tokens))
        tokens = tokens + attend_over_time(temporal, tokens)
        tokens = tokens + block.mlp(block.norm2(tokens))
    return vit.norm(tokens)[:, 0]


@pytest.mark.parametrize(("window", "tubelet"), [(4, 2), (1, 1), (3, 5)])
@torch.no_grad()
def test_equals_slow_banded_attention(window, tubelet):
    model, video = tiny("transformer", window=window, tubelet=tubelet), clip(15)
    assert_same(model(video), torch.stack([reference(model, one) for one in video]))


@pytest.mark.parametrize("name", ["test_vit", "test_vit2", "test_vit3"])
@torch.no_grad()
def test_starts_as_the_timm_model_on_each_frame(name, monkeypatch):
    source = scrambled(timm.create_model(name, num_classes=0))
    create_model = timm.create_model

    def create_as_if_downloaded(name, pretrained, **options):
        model = create_model(name, **options)
        if pretrained:
            model.load_state_dict(source.state_dict())
        return model

    monkeypatch.setattr(timm, "create_model", create_as_if_downloaded)
    config = source.pretrained_cfg
    video = clip(3, *config["input_size"][1:], batch=1)
    mean, std = torch.tensor([config["mean"], config["std"]])[..., None, None]
    model = SpatioTemporalTransformer(name, pretrained=True).eval()
    assert_same(model(video)[0], source((video[0] - mean) / std))

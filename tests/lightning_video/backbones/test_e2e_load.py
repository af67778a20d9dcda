import pytest
import torch
from torchvision.models.video import MViT_V2_S_Weights, mvit_v2_s

from lightning_video.backbones import E2ELoad
from tests.lightning_video.backbones.slow_e2e_load import slow_e2e_load
from tests.lightning_video.backbones.subjects import assert_same, clip, tiny


@pytest.mark.parametrize(
    "sizes",
    [
        {"image_size": 32, "short_term_depths": (2, 2)},
        {"image_size": 48, "window": 4, "memory_length": 5, "memory_stride": 3},
    ],
)
@torch.no_grad()
def test_equals_the_slow_reference(sizes):
    model, video = tiny("e2e_load", **sizes), clip(20, sizes["image_size"], sizes["image_size"], batch=1)
    assert_same(model(video)[0], slow_e2e_load(model, video[0]))


@pytest.mark.parametrize("context", [3, 8, 11])
@torch.no_grad()
def test_history_gives_the_memory_that_a_stream_would_have(context):
    model, video = tiny("e2e_load"), clip(context + 5, batch=1)
    assert_same(model.forward_after(video, context)[0], slow_e2e_load(model, video[0], context))


def test_history_is_sampled_and_takes_no_gradient():
    model = tiny("e2e_load")
    video = clip(model.context + 3, batch=1).requires_grad_()
    embedded = []
    model.stem.register_forward_hook(lambda module, inputs, output: embedded.append(len(output)))
    model.forward_after(video, model.context)[..., 0].sum().backward()
    assert embedded == [model.context // model.memory.stride, 3]
    assert video.grad.flatten(2).any(dim=2)[0].tolist() == [False] * model.context + [True] * 3


@torch.no_grad()
def test_context_is_just_the_history_that_the_memory_needs():
    model = tiny("e2e_load")
    video = clip(model.context + 3)  # two frames to spare, then one to score

    def score_without(frame):
        return model.forward_after(video.index_fill(1, torch.tensor(frame), 0), model.context + 2)

    assert torch.equal(score_without(0), score_without(1))
    assert not torch.allclose(score_without(0), score_without(2))


@pytest.fixture(scope="module")
def mvit_and_copy():
    """A random MViTv2-S, altered so that on a still picture time plays no part, and E2E-LOAD from it."""
    with pytest.MonkeyPatch.context() as patch, torch.no_grad():
        patch.setattr(torch.nn.init, "trunc_normal_", torch.nn.init.normal_)  # several times as fast
        mvit = mvit_v2_s().eval()
        for name, parameter in mvit.named_parameters():
            if parameter.ndim == 1:
                parameter += 0.1 * torch.randn_like(parameter)
            if name.endswith("pool.weight"):
                parameter[:, :, 2] = 2 * parameter[:, :, 1] - parameter[:, :, 0]  # the middle is the mean
        mvit.conv_proj.weight[:, :, 0] = 0  # this slice meets padding
        patch.setattr(MViT_V2_S_Weights, "get_state_dict", lambda *args, **kwargs: mvit.state_dict())
        return mvit, E2ELoad(pretrained=True, window=8, memory_length=8).eval()


@torch.no_grad()
def test_time_tables_and_compression_come_from_mvit(mvit_and_copy):
    mvit, model = mvit_and_copy
    assert torch.equal(model.short_term[0].lags, mvit.blocks[5].attn.rel_pos_t[7:])
    for ours, theirs in zip(model.memory.blocks, mvit.blocks[12:], strict=True):
        assert torch.equal(ours.qkv.weight, theirs.attn.qkv.weight)
        assert torch.equal(ours.pool_k.kernel, theirs.attn.pool_k.pool.weight)
    assert_same(model.memory.blocks[0].times[3], mvit.blocks[12].attn.rel_pos_t[7])  # offset 0


@torch.no_grad()
def test_without_time_and_fusion_it_equals_mvit(mvit_and_copy, monkeypatch):
    mvit, model = mvit_and_copy
    monkeypatch.setattr(mvit.pos_encoding, "temporal_size", 1)
    monkeypatch.setattr(mvit, "head", torch.nn.Identity())
    for block in mvit.blocks:  # torchvision spares class tokens the time term
        monkeypatch.setattr(block.attn, "rel_pos_t", torch.nn.Parameter(torch.zeros(1, 96)))
    monkeypatch.setattr(model.fusion, "forward", lambda tokens, grid, summaries: tokens)
    video = clip(1, 224, 224, batch=1)
    still = ((video - 0.45) / 0.225).expand(-1, 2, -1, -1, -1).transpose(1, 2)
    assert_same(model(video)[:, 0], mvit(still))

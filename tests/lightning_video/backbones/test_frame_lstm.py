import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from timm import create_model

from lightning_video.backbones import FrameLSTM, SmallCNN
from tests.lightning_video.backbones.subjects import assert_same, clip, scrambled, tiny


def test_follows_the_lstm_equations():
    model, video = tiny("frame_lstm"), clip(6)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    input_weight, hidden_weight, input_bias, hidden_bias = model.lstm.parameters()
    hidden = cell = torch.zeros(2, model.num_features)
    for frame, features in zip(video.unbind(1), model(video).unbind(1), strict=True):
        encoded = model.encoder((frame - mean) / std)
        gates = encoded @ input_weight.T + input_bias + hidden @ hidden_weight.T + hidden_bias
        write, keep, candidate, show = gates.chunk(4, dim=1)
        cell = keep.sigmoid() * cell + write.sigmoid() * candidate.tanh()
        hidden = show.sigmoid() * cell.tanh()
        assert_same(features, hidden)


@given(st.lists(st.lists(st.integers(0, 7), min_size=3, max_size=3), min_size=1, max_size=4))
def test_windows_equal_separate_clips_and_encode_each_frame_once(rows):
    model, video, windows = tiny("frame_lstm"), clip(8), torch.tensor(rows)
    expected = torch.stack([model(video[:, row])[:, -1] for row in rows], dim=1)
    encoded = []
    model.encoder.register_forward_hook(lambda module, inputs, output: encoded.append(len(output)))
    assert_same(model.forward_windows(video, windows), expected)
    assert encoded == [len(video) * len({index for row in rows for index in row})]


@pytest.mark.parametrize("encoder", ["test_resnet", "test_vit", "mobilenetv3_small_050", "test_byobnet"])
def test_takes_timm_models_with_their_own_statistics(encoder):
    model = FrameLSTM(encoder, hidden_size=8)
    assert model(clip(2, 40, 56)).shape == (2, 2, 8)
    assert model.normalize.std.flatten().tolist() == pytest.approx(model.encoder.pretrained_cfg["std"])


@pytest.mark.parametrize("name", ["test_vit", "test_vit2", "test_vit3", "deit_tiny_distilled_patch16_224"])
def test_a_vit_has_the_weights_features_and_gradients_of_timms(name):
    ours, timms = FrameLSTM(name, hidden_size=8).encoder, scrambled(create_model(name, num_classes=0))
    ours.load_state_dict(timms.state_dict())
    frames = clip(2, *timms.pretrained_cfg["input_size"][1:], batch=1)[0].double()

    def features_and_gradients(model):
        features = model.double().eval()(frames)
        features.sin().sum().backward()
        return features, [parameter.grad for parameter in model.parameters()]

    torch.testing.assert_close(features_and_gradients(ours), features_and_gradients(timms))


def test_resizes_frames_for_a_model_that_takes_one_size():
    encoder = create_model(
        "swin_tiny_patch4_window7_224", embed_dim=6, depths=(1,), num_heads=(1,), num_classes=0
    )
    assert FrameLSTM(encoder, hidden_size=8)(clip(1, batch=1)).shape == (1, 1, 8)


def test_asks_for_the_width_of_an_unknown_encoder():
    with pytest.raises(TypeError, match="needs num_features"):
        FrameLSTM(torch.nn.Flatten())


@pytest.mark.parametrize("size", [48, 100])
def test_small_cnn_tells_left_from_right(size):
    encoder = SmallCNN().eval()
    frames = torch.zeros(2, 3, size, size)
    frames[0, :, 20:24, 14:18] = frames[1, :, 20:24, 30:34] = 1  # one whole stride of the network apart
    left, right = encoder(frames)
    assert left.shape == (encoder.num_features,)
    assert torch.cosine_similarity(left, right, dim=0) < 0.9

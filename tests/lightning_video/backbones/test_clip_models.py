import pytest
import torch
from torch import nn
from torchvision.models import video as torchvision_video

from lightning_video.backbones import R3D, VideoModel, VideoSwin
from tests.lightning_video.backbones.subjects import assert_same, clip


@pytest.mark.parametrize(
    ("backbone", "build", "weights", "classifier"),
    [
        (R3D, torchvision_video.r3d_18, torchvision_video.R3D_18_Weights, "fc"),
        (VideoSwin, torchvision_video.swin3d_t, torchvision_video.Swin3D_T_Weights, "head"),
    ],
)
@torch.no_grad()
def test_pretrained_models_equal_torchvision(backbone, build, weights, classifier, monkeypatch):
    source, video = build().eval(), clip(3, batch=1)
    monkeypatch.setattr(weights, "get_state_dict", lambda *args, **kwargs: source.state_dict())
    model = backbone(pretrained=True).eval()
    features = model(video)
    preprocess = weights.DEFAULT.transforms(resize_size=(32, 32), crop_size=(32, 32))
    assert features.shape == (1, model.num_features)
    assert_same(getattr(source, classifier)(features), source(preprocess(video)))


def test_adapter_normalises_puts_channels_first_and_averages_maps():
    model, video = VideoModel(nn.Identity(), 3, mean=(0.1, 0.2, 0.3), std=(0.5, 0.5, 0.5)), clip(4)
    assert_same(model(video), (video.mean(dim=(1, 3, 4)) - torch.tensor([0.1, 0.2, 0.3])) / 0.5)


@pytest.mark.parametrize(("length", "frames"), [(1, [4]), (3, [0, 2, 4]), (6, [0, 1, 2, 2, 3, 4])])
def test_resampling_ends_on_the_last_frame(length, frames):
    model = VideoModel(nn.Flatten(), 3 * length, mean=(0, 0, 0), std=(1, 1, 1), clip_size=(length, 1, 1))
    video = torch.arange(5.0).view(1, 5, 1, 1, 1).expand(1, 5, 3, 8, 8)
    assert model(video)[0, :length].tolist() == frames


def test_named_models_get_the_clip_size_that_they_need():
    model = VideoModel("s3d")
    assert (model.clip_size, model.num_features) == ((14, 224, 224), 1024)


def test_adapter_explains_an_output_of_the_wrong_shape():
    with pytest.raises(ValueError, match=r"num_features = 7, but returned \(2, 3, 4, 32, 32\)"):
        VideoModel(nn.Identity(), num_features=7)(clip(4))

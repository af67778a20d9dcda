from io import BytesIO

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from datamodules.preprocessing import decode_jpegs, encode_jpeg


@given(height=st.integers(1, 40), width=st.integers(1, 40), count=st.integers(1, 3))
def test_jpegs_of_any_size_decode_as_pillow_decodes_them(height, width, count):
    seeded = torch.Generator().manual_seed(0)
    frames = torch.randint(256, (count, 3, height, width), dtype=torch.uint8, generator=seeded)
    images = [encode_jpeg(frame, 90) for frame in frames]
    expected = np.stack([Image.open(BytesIO(image)) for image in images])
    assert torch.equal(decode_jpegs(images), torch.from_numpy(expected).permute(0, 3, 1, 2))

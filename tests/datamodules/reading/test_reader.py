import pickle
import subprocess
import sys

import pytest
import torch

from datamodules.reading import VideoReader
from tests.painted import painted_numbers, write_video


@pytest.fixture(scope="module", params=["decord.mp4", "pyav.mkv"])
def reader(request, tmp_path_factory):
    return VideoReader(write_video(tmp_path_factory.mktemp("reader") / request.param, 20))


@pytest.mark.parametrize("key", [3, -1, [3, 0, 7, 3], [], slice(2, 9, 3), slice(-4, None), torch.tensor([5])])
def test_indexing_is_that_of_a_tensor(reader, key):
    assert torch.equal(reader[key], torch.stack(list(reader))[key])
    if not isinstance(key, slice):
        assert torch.equal(reader.read(key, strict=False), reader[key])


@pytest.mark.parametrize(("key", "error"), [(20, IndexError), ([0, -21], IndexError), (1.5, TypeError)])
def test_numbers_that_are_not_frames(reader, key, error):
    with pytest.raises(error):
        reader[key]


def test_frames_repeat_but_do_not_go_back(reader):
    assert [painted_numbers(frame) for frame in reader.frames([1, 1, 15, 19, 19])] == [1, 1, 15, 19, 19]
    with pytest.raises(ValueError, match="forwards"):
        reader.frames([2, 1])


def test_a_reader_in_use_can_be_pickled(reader):
    frames = reader.frames()
    next(frames)
    assert painted_numbers(pickle.loads(pickle.dumps(reader))[7]) == 7


def test_a_single_frame(tmp_path):
    reader = VideoReader(write_video(tmp_path / "a.mp4", 1, first=9))
    assert (len(reader), reader.fps, painted_numbers(reader[0])) == (1, 10, 9)


@pytest.mark.parametrize("first", ["av", "decord"])
def test_decord_is_imported_late_and_gets_on_with_pyav_in_either_order(tmp_path, first):
    script = f"""
import {first}, sys, torch
import datamodules.store
from datamodules.reading import VideoReader
reader = VideoReader(sys.argv[1])
assert ("decord" in sys.modules) == {first == "decord"} and "torchcodec" not in sys.modules
assert torch.equal(reader.read(3, strict=False), next(reader.frames([3]))) and "decord" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, write_video(tmp_path / "a.mp4", 5)], check=True)

"""Streaming against redoing the window for each frame, and start-up."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import torch

from benchmarks.footage import Footage, ffmpeg
from benchmarks.timing import Result, race, race_on_one_core
from benchmarks.training import DEVICE, GPU, quiet_trainer
from lightning_video import Predictor
from lightning_video.backbones import CausalBackbone, E2ELoad, FrameLSTM, SpatioTemporalTransformer
from lightning_video.inference.annotate import annotate
from lightning_video.tasks import OnlineDetection

STEPS = 8  # two of E2ELoad's memory refreshes


@torch.inference_mode()
def streaming_step(footage: Footage) -> Iterator[Result]:
    timers = {"on the GPU": race} if GPU else {"on one core": race_on_one_core, "on all cores": race}
    for window, target in ((16, 10), (32, 20)):
        video = torch.rand(1, window, 3, 224, 224, device=DEVICE)
        for backbone in (FrameLSTM(), SpatioTemporalTransformer(window=window), E2ELoad(window=window)):
            backbone.to(DEVICE).eval()
            steps = partial(_steps, backbone, video, backbone.stream(video)[1])
            for where, timer in timers.items():
                seconds = timer({"steps": steps, "window": partial(backbone, video)}, 2)
                step = seconds["steps"] / STEPS
                detail = f"{1000 * step:.0f} ms against {1000 * seconds['window']:.0f} ms a frame"
                what = f"{type(backbone).__name__}.step, window {window}, {where}"
                yield Result(what, seconds["window"] / step, target, detail)


def _steps(backbone: CausalBackbone, video: torch.Tensor, state: tuple[torch.Tensor, ...]) -> None:
    for frame in video.unbind(1)[:STEPS]:
        _, state = backbone.step(frame, state)


def scoring(footage: Footage) -> Iterator[Result]:
    for length in (2, 8):
        yield from _scoring(footage, length)


def _scoring(footage: Footage, length: int) -> Iterator[Result]:
    (root := footage.scratch / f"scoring-{length}").mkdir()
    ffmpeg("-i", footage.drive, "-t", length, "-c", "copy", video := root / "short.mp4")
    (root / "labels.csv").write_text("video,start,end,label,split\nshort.mp4,1,2,turn,test\n")
    data = footage.module(root, clip_length=16, batch_size=2)
    outs = (root / f"out-{number}" for number in count())
    tests, annotations = {}, {}
    for name, streaming in (("stream", True), ("windows", False)):
        model, trainer = OnlineDetection(FrameLSTM("resnet18"), streaming), quiet_trainer(precision="32-true")
        tests[name] = partial(trainer.test, model, data, verbose=False)
        tests[name]()
        trainer.save_checkpoint(path := root / f"{name}.ckpt")
        annotations[name] = partial(
            lambda predictor: annotate(predictor, [video], next(outs)), Predictor(path)
        )
    for what, rivals in (("Scoring a split", tests), ("annotate", annotations)):
        seconds = race(rivals, rounds=3)
        detail = f"{seconds['stream']:.2f} s against {seconds['windows']:.2f} s"
        what += f", {length} s of 720p, ResNet-18+LSTM, window 16"
        yield Result(what, seconds["windows"] / seconds["stream"], 10, detail)


def start_up(footage: Footage) -> Iterator[Result]:
    command = [Path(sys.executable).with_name("lightning-video"), "--help"]
    seconds = race({"help": partial(subprocess.run, command, check=True, capture_output=True)})["help"]
    yield Result("lightning-video --help", seconds, 1, "seconds", at_most=True)

"""Times rivals in turn, so that a busy moment hits all of them alike."""

import multiprocessing
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from statistics import median
from typing import Any, NamedTuple

import psutil
import torch


class Result(NamedTuple):
    """``ratio`` meets its target if it is at least ``target``, or at most that if ``at_most``."""

    what: str
    ratio: float
    target: float
    detail: str
    at_most: bool = False

    def __str__(self) -> str:
        met = self.ratio <= self.target if self.at_most else self.ratio >= self.target
        target = f"{'<=' if self.at_most else '>='} {self.target:g}"
        return f"{'met   ' if met else 'MISSED'} {self.ratio:7.2f} ({target:>7})  {self.what}: {self.detail}"


def race(
    rivals: Mapping[str, Callable[[], Any]], rounds: int = 5, clock: Callable[[], float] = time.perf_counter
) -> dict[str, float]:
    """Each rival's median seconds, after a round to warm up."""
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds + 1):
        for name, run in rivals.items():
            start = clock()
            run()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            seconds[name].append(clock() - start)
    return {name: median(times[1:]) for name, times in seconds.items()}


def race_on_one_core(rivals: Mapping[str, Callable[[], Any]], rounds: int = 5) -> dict[str, float]:
    """In CPU seconds, with those of any loader's workers."""
    with _one_thread():
        return race(rivals, rounds, _cpu_seconds)


def _cpu_seconds() -> float:
    workers = (psutil.Process(worker.pid).cpu_times() for worker in multiprocessing.active_children())
    return time.process_time() + sum(times.user + times.system for times in workers)


@contextmanager
def _one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)

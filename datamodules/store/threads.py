"""The threads that scan and decode. They have all ended by the time that a DataLoader forks."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

_MAX_THREADS = 32  # beyond this they queue for the GIL


@contextmanager
def thread_pool() -> Iterator[ThreadPoolExecutor]:
    """A thread for each core that this process may use. Leaving the block drops the work not yet begun."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    torch_threads = torch.get_num_threads()
    torch.set_num_threads(1)  # or every thread would start a team of its own to resize each frame
    pool = ThreadPoolExecutor(min(cores, _MAX_THREADS))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(torch_threads)

"""Keeps host memory fast to get, and flat over a long run."""

import ctypes
import platform
from functools import cache

from torch import Tensor

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
GIGABYTE = 1 << 30


@cache
def reuse_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, so each step faults on every page that it touches."""
    if platform.libc_ver()[0] == "glibc":
        for setting in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, GIGABYTE)


class RowBuffer:
    """Collects the rows of many batches on the host, one buffer for each tensor of a batch.

    A list would not do: each small tensor in it pins a hole that a batch's activations left in the heap, and
    memory then grows by megabytes for each batch.
    """

    def __init__(self) -> None:
        self._buffers: list[Tensor] = []
        self._count = 0

    def append(self, *columns: Tensor) -> None:
        end = self._count + len(columns[0])
        if not self._buffers or end > len(self._buffers[0]):
            larger = [column.new_empty(2 * end, *column.shape[1:], device="cpu") for column in columns]
            for new, old in zip(larger, self.columns(), strict=False):
                new[: self._count] = old
            self._buffers = larger
        for buffer, column in zip(self._buffers, columns, strict=True):
            buffer[self._count : end] = column
        self._count = end

    def columns(self) -> list[Tensor]:
        return [buffer[: self._count] for buffer in self._buffers]

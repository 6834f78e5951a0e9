"""The allocator, set up for a stream of large frames."""

import numpy as np

LARGEST_BLOCK = 30 << 20  # glibc learns from none over 32 MiB


def reuse_freed_memory() -> None:
    """Else each frame's buffers go back to the system, and a 1080p JPEG takes 10 ms longer.

    Once glibc has freed a block, it keeps twice that size for later ones: see mallopt(3).
    """
    np.empty(LARGEST_BLOCK, np.uint8)

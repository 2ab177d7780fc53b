"""The threads that build kernels and copy host memory."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache


@cache
def worker_threads() -> ThreadPoolExecutor:
    threads = ThreadPoolExecutor(min(8, os.cpu_count() or 1), "clarray")
    # A thread whose start was interrupted is never told to exit, unless a properly started one passes it on.
    try:
        threads.submit(int)
    except BaseException:
        threads.shutdown(wait=False)
        raise
    return threads

"""Prints the seconds that a peer takes for concurrent runs of a counting loop, saved in Postgres.

Its arguments are a URL, the runs, the steps of each, their text, the peer's module, `threads` or
`tasks`, and the number of processes. One process can use only one core, so several share the runs.
"""

import asyncio
import importlib
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

WARM_UP_RUNS = 16
PATIENCE = 120


async def run_all(peer, style, ids, steps, text):
    if style == "tasks":
        counts = await asyncio.gather(*(peer.run_async(id, steps, text) for id in ids))
    else:
        with ThreadPoolExecutor(len(ids)) as threads:
            counts = list(threads.map(lambda id: peer.run(id, steps, text), ids))
    if set(counts) != {steps}:
        raise RuntimeError(f"counted {set(counts)}, not {steps}")


async def take_share(process, lock, barrier):
    url, runs, steps, text, module, style, processes = sys.argv[1:]
    steps, ids = int(steps), [str(run) for run in range(process, int(runs), int(processes))]
    peer = importlib.import_module(module).Peer()
    # Only one process at a time may make the tables.
    with lock:
        await peer.open(url, process)
    try:
        await run_all(peer, style, [f"warm-{id}" for id in ids[:WARM_UP_RUNS]], 1, text)
        barrier.wait(PATIENCE)
        started = time.monotonic()
        await run_all(peer, style, ids, steps, text)
        ended = time.monotonic()
        # The checks must not slow a process that is still being timed.
        barrier.wait(PATIENCE)
        for id in ids:
            if await asyncio.to_thread(peer.saved_steps, id) != steps:
                raise RuntimeError(f"run {id} lost steps")
    finally:
        await peer.close()
    return started, ended


def share(*arguments):
    return asyncio.run(take_share(*arguments))


if __name__ == "__main__":
    processes = int(sys.argv[-1])
    with multiprocessing.Manager() as manager, ProcessPoolExecutor(processes) as pool:
        lock, barrier = manager.Lock(), manager.Barrier(processes)
        shares = [pool.submit(share, process, lock, barrier) for process in range(processes)]
        starts, ends = zip(*(each.result() for each in shares))
    print(max(ends) - min(starts))

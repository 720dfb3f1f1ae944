"""Prints the seconds that DBOS takes to drain a queue of three-step workflows from many tenants.

Its arguments are a URL, `partitioned` or `plain`, the runs, the tenants, and the number of processes.
A plain queue ignores the tenants, and so is not fair to them.
"""

import multiprocessing
import sys
import time

from dbos import DBOS, SetEnqueueOptions
from on_dbos import count_to

SLOTS = 100


def launch(url: str, process: str, queues: list[str]) -> None:
    config = {
        "name": "compare",
        "application_version": "1",
        "system_database_url": url,
        "executor_id": process,
        "log_level": "ERROR",
        "db_engine_kwargs": {"pool_pre_ping": False},
    }
    DBOS(config=config)
    DBOS.listen_queues(queues)
    DBOS.launch()


def work(url: str, process: str) -> None:
    launch(url, process, ["runs"])
    time.sleep(3600)


def main(url: str, kind: str, runs: int, tenants: int, processes: int) -> float:
    launch(url, "sender", [])
    is_partitioned = kind == "partitioned"
    queue = DBOS.register_queue(
        "runs",
        worker_concurrency=SLOTS,
        partition_worker_concurrency=SLOTS if is_partitioned else None,
        polling_interval_sec=0.01,
    )
    for run in range(runs):
        with SetEnqueueOptions(queue_partition_key=str(run * tenants // runs) if is_partitioned else None):
            queue.enqueue(count_to, 3, "")
    for process in range(processes):
        multiprocessing.get_context("spawn").Process(target=work, args=(url, str(process)), daemon=True).start()
    while DBOS.list_workflows(status=["ENQUEUED", "PENDING"], limit=1):
        time.sleep(0.5)
    done = DBOS.list_workflows(status="SUCCESS")
    if [run.output for run in done] != [3] * runs:
        raise RuntimeError("a run did not count to 3")
    # The processes' start is left out.
    return (max(run.updated_at for run in done) - min(run.dequeued_at for run in done)) / 1000


if __name__ == "__main__":
    print(main(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:])))
    DBOS.destroy()

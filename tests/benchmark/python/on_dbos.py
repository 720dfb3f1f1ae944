"""The counting loop on DBOS. It saves the text once, as the workflow's input."""

import asyncio

from dbos import DBOS, SetWorkflowID


@DBOS.step()
def add(count):
    return count + 1


@DBOS.workflow()
def count_to(steps, _text):
    count = 0
    while count < steps:
        count = add(count)
    return count


@DBOS.step()
async def add_async(count):
    return count + 1


@DBOS.workflow()
async def count_to_async(steps, _text):
    count = 0
    while count < steps:
        count = await add_async(count)
    return count


class Peer:
    async def open(self, url, process):
        config = {
            "name": "compare",
            "system_database_url": url,
            "executor_id": str(process),
            "log_level": "ERROR",
            # By default it tests a connection before each use, which costs a round trip.
            "db_engine_kwargs": {"pool_pre_ping": False},
        }
        DBOS(config=config)
        await asyncio.to_thread(DBOS.launch)

    # A workflow that is called directly is saved all the same, and waits in no queue.
    def run(self, id, steps, text):
        with SetWorkflowID(id):
            return count_to(steps, text)

    async def run_async(self, id, steps, text):
        with SetWorkflowID(id):
            return await count_to_async(steps, text)

    def saved_steps(self, id):
        return len(DBOS.list_workflow_steps(id))

    async def close(self):
        DBOS.destroy()

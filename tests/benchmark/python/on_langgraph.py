"""The counting loop on LangGraph, which saves each step before the next one starts."""

from typing import TypedDict

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import END, START, StateGraph
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool

CONNECTIONS = 10
# These are what its own `from_conn_string` uses.
SETTINGS = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}


class State(TypedDict):
    count: int
    steps: int
    # It would copy a `str` into every checkpoint, but saves `bytes` only when they change.
    text: bytes


def add(state):
    return {"count": state["count"] + 1}


def route(state):
    return "add" if state["count"] < state["steps"] else END


# In an async run, it would send each sync function to a thread.
async def add_async(state):
    return add(state)


async def route_async(state):
    return route(state)


def loop(add, route, saver):
    graph = StateGraph(State)
    graph.add_node("add", add)
    graph.add_edge(START, "add")
    graph.add_conditional_edges("add", route)
    return graph.compile(checkpointer=saver)


def request(id, steps, text):
    return {
        "input": {"count": 0, "steps": steps, "text": text.encode()},
        "config": {"configurable": {"thread_id": id}, "recursion_limit": steps + 2},
        "durability": "sync",
    }


class Peer:
    async def open(self, url, _process):
        self.pool = ConnectionPool(url, min_size=CONNECTIONS, kwargs=SETTINGS, open=True)
        PostgresSaver(self.pool).setup()
        self.async_pool = AsyncConnectionPool(url, min_size=CONNECTIONS, kwargs=SETTINGS, open=False)
        await self.async_pool.open(wait=True)
        self.graph = loop(add, route, None)
        self.async_graph = loop(add_async, route_async, AsyncPostgresSaver(self.async_pool))

    def run(self, id, steps, text):
        # A sync saver makes one call at a time, so each run has its own.
        graph = self.graph.copy({"checkpointer": PostgresSaver(self.pool)})
        return graph.invoke(**request(id, steps, text))["count"]

    async def run_async(self, id, steps, text):
        return (await self.async_graph.ainvoke(**request(id, steps, text)))["count"]

    def saved_steps(self, id):
        sql = "SELECT count(*) FROM checkpoints WHERE thread_id = %s AND (metadata->>'step')::int > 0"
        with self.pool.connection() as connection:
            return connection.execute(sql, [id]).fetchone()["count"]

    async def close(self):
        self.pool.close()
        await self.async_pool.close()

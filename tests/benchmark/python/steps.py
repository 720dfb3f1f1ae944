"""Prints the median nanoseconds per step of the two-node loop in the library named."""

import statistics
import sys
import time
from typing import TypedDict


def pocketflow_loop(rounds):
    from pocketflow import Flow, Node

    class Add(Node):
        def post(self, shared, _prepared, _result):
            shared["count"] += 1

    class Check(Node):
        def post(self, shared, _prepared, _result):
            return "again" if shared["count"] < rounds else "done"

    add, check = Add(), Check()
    add >> check
    check - "again" >> add
    check - "done" >> Node()
    flow = Flow(start=add)

    def run():
        shared = {"count": 0}
        flow.run(shared)
        return shared["count"]

    return run


def langgraph_loop(rounds):
    from langgraph.graph import END, START, StateGraph

    class State(TypedDict):
        count: int

    graph = StateGraph(State)
    graph.add_node("add", lambda state: {"count": state["count"] + 1})
    graph.add_node("check", lambda state: None)
    graph.add_edge(START, "add")
    graph.add_edge("add", "check")
    graph.add_conditional_edges("check", lambda state: "add" if state["count"] < rounds else END)
    flow = graph.compile()
    return lambda: flow.invoke({"count": 0}, {"recursion_limit": 2 * rounds + 2})["count"]


build, rounds = {"pocketflow": (pocketflow_loop, 20_000), "langgraph": (langgraph_loop, 300)}[sys.argv[1]]
run = build(rounds)
times = []
for _ in range(7):
    start = time.perf_counter_ns()
    count = run()
    times.append(time.perf_counter_ns() - start)
    if count != rounds:
        sys.exit(f"counted {count}, not {rounds}")
print(statistics.median(times) / (2 * rounds))

"""The cluster's controller against an API server in memory, which can be made to lag and to forget."""

import asyncio
import contextlib
import copy
from collections import defaultdict

from terret.controller.cluster import reconciler
from terret.controller.cluster.kube import ApiError, Kube
from terret.controller.cluster.reconciler import Reconciler


class Cluster(Kube):
    def __init__(self):
        super().__init__(None, "test")
        self.stored, self.events, self.version = {}, defaultdict(asyncio.Queue), 0
        self.handed, self.reports = [], asyncio.Queue()

    def path(self, kind, *rest):
        return kind, *rest

    def put(self, kind, name, spec, told=True):
        self.version += 1
        stamps = {"resourceVersion": str(self.version), "generation": self.version, "creationTimestamp": name}
        document = {"kind": kind, "metadata": {"name": name, "uid": name, **stamps}, "spec": spec, "status": {}}
        self.stored[kind, name] = document
        if told:
            self.tell(kind, name)

    def tell(self, kind, name):
        self.events[kind].put_nowait(("MODIFIED", copy.deepcopy(self.stored[kind, name])))

    async def ask(self, method, path, json=None, params=None):
        self.calls += 1
        if method == "POST":
            raise ApiError(403, "exceeded quota")
        if len(path) == 1:
            items = [document for (kind, _), document in self.stored.items() if kind == path[0]]
            return copy.deepcopy({"items": items, "metadata": {"resourceVersion": str(self.version)}})
        if path[:2] not in self.stored:
            raise ApiError(404, "")
        document = self.stored.pop(path) if method == "DELETE" else self.stored[path[:2]]
        if method == "PATCH":
            self.version += 1
            document["status"] |= json["status"]
            document["metadata"]["resourceVersion"] = str(self.version)
            self.tell(*path[:2])
        return copy.deepcopy(document)

    async def watch(self, kind, version):
        self.calls += 1
        while event := await self.events[kind].get():
            yield event
        raise ApiError(410, "too old")

    @contextlib.asynccontextmanager
    async def link(self):
        async def send(body):
            self.handed.append(body)

        async def reports():
            while True:
                yield await self.reports.get()

        yield send, reports()

    def report(self, name, **status):
        self.reports.put_nowait({"kind": "AgentRun", "name": name, "uid": name, "status": status})


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.001)


def controlling(scenario):
    async def main():
        cluster = Cluster()
        cluster.put("Agent", "a", {"policyRef": "p"}, told=False)
        cluster.put("Policy", "p", {}, told=False)
        work = asyncio.create_task(Reconciler(cluster, cluster.link).run())
        await until(lambda: cluster.handed)
        await scenario(cluster)
        work.cancel()

    asyncio.run(main())


def test_a_run_waits_for_the_policy_that_was_applied_before_it_and_a_missed_deletion_is_found():
    async def scenario(cluster):
        calls = cluster.calls
        cluster.put("Policy", "p", {"models": ["strict"]}, told=False)
        cluster.put("AgentRun", "r", {"agentRef": "a"})
        await until(lambda: cluster.calls >= calls + 2 or len(cluster.handed) > 1)
        cluster.tell("Policy", "p")
        await until(lambda: len(cluster.handed) > 1)
        assert [each["spec"] for each in cluster.handed[1]["documents"]] == [{"models": ["strict"]}, {"agentRef": "a"}]
        del cluster.stored["AgentRun", "r"]
        cluster.events["AgentRun"].put_nowait(None)
        await until(lambda: cluster.handed[-1]["gone"] == ["r"])

    controlling(scenario)


def test_each_run_costs_the_same_few_calls_and_old_ones_expire(monkeypatch):
    monkeypatch.setattr(reconciler, "MAX_FINISHED_RUNS", 10)
    monkeypatch.setattr(reconciler, "_PASSING_SECONDS", 0)

    async def scenario(cluster):
        costs = []
        for name in (f"r{number:02}" for number in range(20)):
            calls = cluster.calls
            cluster.put("AgentRun", name, {"agentRef": "a"})
            await until(lambda name=name: name in str(cluster.handed[-1]))
            cluster.report(name, phase="Running", failure=None)
            await until(lambda name=name: cluster.stored["AgentRun", name]["status"])
            cluster.report(name, phase="Running", failure=None)
            await until(cluster.reports.empty)
            cluster.report(name, phase="Succeeded")
            await until(lambda name=name: cluster.handed[-1]["gone"] == [name])
            costs.append(cluster.calls - calls)
        assert costs == [4] * 10 + [5] * 10
        assert [name for kind, name in cluster.stored if kind == "AgentRun"] == [f"r{n}" for n in range(10, 20)]

    controlling(scenario)


def test_a_status_that_soon_passes_is_not_written(monkeypatch):
    monkeypatch.setattr(reconciler, "_PASSING_SECONDS", 600)

    async def scenario(cluster):
        for name in ("slow", "quick"):
            cluster.put("AgentRun", name, {"agentRef": "a"})
            await until(lambda name=name: name in str(cluster.handed[-1]))
            cluster.report(name, phase="Running")
        cluster.report("quick", phase="Succeeded")
        await until(lambda: cluster.handed[-1]["gone"] == ["quick"])
        assert not cluster.stored["AgentRun", "slow"]["status"]

    controlling(scenario)


def test_a_schedule_whose_run_is_refused_says_so_and_keeps_the_firing_due():
    async def scenario(cluster):
        cluster.put("Schedule", "s", {"schedule": "@daily", "agentRef": "a", "task": "Work."}, told=False)
        schedule = cluster.stored["Schedule", "s"]
        schedule["metadata"] |= {"generation": 1, "creationTimestamp": "2020-01-01T00:00:00Z"}
        cluster.tell("Schedule", "s")
        await until(lambda: schedule["status"])
        assert "refuses its AgentRun" in schedule["status"]["failure"]["message"]
        assert "progress" not in schedule["status"]

    controlling(scenario)

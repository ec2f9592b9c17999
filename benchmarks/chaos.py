"""Submit jobs while killing processes at random, then check that each job has exactly one right model.

python -m benchmarks.chaos [--postgres-s3] [--jobs 200] [--kills 50] [--seed 0]

The seed fixes the order of the victims and the delays. Where exactly a kill lands is up to the machine.
"""

import argparse
import random
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil

import ensembles
from benchmarks.backends import running_backends
from benchmarks.server import Server, parsed, stop_process

# Small jobs count as long here, so that they fan out and keep checkpoints.
SETTINGS = {"threads": 1, "worker_timeout": 3, "long_job_seconds": 0.03, "orphan_seconds": 8}
LEARNERS = [
    {"method": "tree"},
    {"method": "random_forest", "n_estimators": 12},
    {"method": "random_forest", "n_estimators": 100},
    {"method": "gradient_boosting", "n_estimators": 400},
]
VICTIMS = ("worker", "trainer", "host", "trainer", "api")
CRASH_CODES = ("worker_lost", "training_crashed")
N_WORKERS = 2


class Chaos:
    def __init__(self, server: Server, seed: int) -> None:
        self.server, self.random = server, random.Random(seed)
        a, b, c, noise = np.random.default_rng(0).normal(size=(4, 2000)).round(3)
        self.table = {"a": a, "b": b, "c": c, "y": (a * b + c + noise).round(3)}
        self.dataset = server.upload(self.table)["id"]
        self.workers = [server.start_worker() for _ in range(N_WORKERS)]
        self.kills: Counter[str] = Counter()

    def request(self, number: int) -> dict[str, Any]:
        learner = LEARNERS[number % len(LEARNERS)]
        return {"dataset": self.dataset, "target": "y", "name": f"job-{number}", "learner": learner}

    def submit(self, number: int) -> str:
        """As a careful client would: again and again under one key, until it has an answer."""
        key = {"Idempotency-Key": str(number)}
        while True:
            try:
                return parsed(self.server.http.post("/jobs", json=self.request(number), headers=key))["id"]
            except httpx.TransportError:
                self.server.stop()
                self.server.start()

    def round(self, numbers: range, victim: str) -> None:
        """Kill the API while it takes jobs, and anything else just after one of them has started."""
        if victim == "api":
            timer = threading.Timer(self.random.uniform(0, 0.02 * len(numbers)), self.server.process.kill)
            timer.start()
            for number in numbers:
                self.submit(number)
            timer.join()
            # Each of them again, which finds a dead API and must make no second job.
            for number in numbers:
                self.submit(number)
        else:
            job_ids = [self.submit(number) for number in numbers]
            watched = self.random.choice(job_ids)
            self.wait_until(lambda: self.server.http.get(f"/jobs/{watched}").json()["status"] != "queued")
            time.sleep(self.random.uniform(0, 0.1))
            self.kill(victim)
        self.kills[victim] += 1

    def kill(self, victim: str) -> None:
        """The worker that has lived longest is the likeliest to be at work. Its successor has a new id."""
        worker = psutil.Process(self.workers[0].pid)
        children = worker.children()
        for process in {"worker": [worker], "trainer": children, "host": [worker, *children]}[victim]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        if victim != "trainer":
            self.workers[0].wait()
        self.workers.append(self.workers.pop(0))
        self.replace_dead_workers()

    def replace_dead_workers(self) -> None:
        alive = [worker for worker in self.workers if worker.poll() is None]
        self.workers = alive + [self.server.start_worker() for _ in range(N_WORKERS - len(alive))]

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + 180
        while not condition():
            assert time.monotonic() < deadline, "no progress for three minutes"
            self.replace_dead_workers()
            time.sleep(0.03)

    def jobs(self) -> list[dict[str, Any]]:
        jobs: list[dict[str, Any]] = []
        while page := parsed(self.server.http.get(f"/jobs?offset={len(jobs)}"))["items"]:
            jobs += page
        return jobs

    def verify(self, n_jobs: int) -> dict[str, Any]:
        server, http = self.server, self.server.http
        for status in ("queued", "running") * 2:
            self.wait_until(lambda s=status: not parsed(http.get("/jobs", params={"status": s}))["total"])
        jobs = self.jobs()
        assert sorted(job["name"] for job in jobs) == sorted(f"job-{number}" for number in range(n_jobs))

        rows = [{name: float(values[row]) for name, values in self.table.items()} for row in range(20)]
        undisturbed = [
            list(ensembles.train(self.table, target="y", learner=learner).predict(rows).predictions)
            for learner in LEARNERS
        ]
        succeeded = [job for job in jobs if job["status"] == "succeeded"]
        for job in jobs:
            if job["status"] == "succeeded":
                assert parsed(http.get(f"/models/{job['name']}"))["versions"] == [1], job
                expected = undisturbed[int(job["name"].removeprefix("job-")) % len(LEARNERS)]
                assert server.predict(job["model"], rows)["predictions"] == expected, job
            else:
                assert job["tries"] == 3 and job["error"]["code"] in CRASH_CODES, job
        assert parsed(http.get("/models"))["total"] == len(succeeded)
        self.wait_until(lambda: len(server.stored("models")) == len(succeeded) and not server.stored("parts"))
        return {
            "jobs": len(jobs),
            "one right model": len(succeeded),
            "failed after three kills": len(jobs) - len(succeeded),
            "tried more than once": sum(job["tries"] > 1 for job in jobs),
            "kills": dict(self.kills),
        }

    def stop_workers(self) -> None:
        for worker in self.workers:
            stop_process(worker)


def run(folder: Path, n_jobs: int, n_kills: int, seed: int) -> dict[str, Any]:
    """Raises `AssertionError` if a job is lost, published twice, or given a wrong model."""
    with Server(folder, workers=0, log_level="warning", **SETTINGS) as server:
        chaos = Chaos(server, seed)
        try:
            victims = [VICTIMS[kill % len(VICTIMS)] for kill in range(n_kills)]
            chaos.random.shuffle(victims)
            for kill, victim in enumerate(victims):
                chaos.round(range(kill * n_jobs // n_kills, (kill + 1) * n_jobs // n_kills), victim)
            return chaos.verify(n_jobs)
        finally:
            chaos.stop_workers()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres-s3", action="store_true")
    for name, default in (("jobs", 200), ("kills", 50), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    if not 0 < options.kills <= options.jobs:
        parser.error("give at least one kill, and at least as many jobs as kills")
    with ExitStack() as stack:
        if options.postgres_s3:
            Server.backends = stack.enter_context(running_backends())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for name, value in run(folder, options.jobs, options.kills, options.seed).items():
            print(f"{name}: {value}")


if __name__ == "__main__":
    main()

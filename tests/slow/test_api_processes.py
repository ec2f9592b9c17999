"""A node of two API processes, which are killed and stopped."""

import time

import httpx
import psutil
import pytest

from benchmarks.server import Server


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def followers(server):
    return [child for child in server.descendants() if "spawn_main" in " ".join(child.cmdline())]


@pytest.fixture
def node(tmp_path):
    server = Server(tmp_path, workers=0)
    server.command += ["--processes", "2"]
    with server:
        yield server


def test_a_killed_process_is_replaced_and_no_count_is_lost(node):
    def list_jobs():
        return httpx.get(f"{node.url}/api/v1/jobs", trust_env=False, verify=False, timeout=60).status_code

    assert {list_jobs() for _ in range(10)} == {200}
    (first,) = followers(node)
    # It counts a request just after it has answered.
    time.sleep(0.2)
    first.kill()
    wait_for(lambda: not psutil.pid_exists(first.pid))
    leader = psutil.Process(node.process.pid)
    (second,) = wait_for(lambda: followers(node))
    # The first process hands over the port as the second starts.
    time.sleep(1)
    leader.suspend()
    try:
        assert {list_jobs() for _ in range(10)} == {200}
    finally:
        leader.resume()
    line = 'comitia_requests_total{method="GET",route="/api/v1/jobs",status="200"} 20.0'
    wait_for(lambda: line in node.http.get(f"{node.url}/metrics").text)
    node.stop()
    assert node.process.returncode == 0 and not second.is_running()


def test_the_port_is_free_soon_after_the_first_process_is_killed(node):
    (follower,) = followers(node)
    node.process.kill()
    wait_for(lambda: not follower.is_running() or follower.status() == psutil.STATUS_ZOMBIE)
    node.stop()
    assert node.start().http.get("/jobs").status_code == 200

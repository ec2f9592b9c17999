"""Metrics, logs, ports, the queue's bound and changes to models, on a node of two API processes."""

import json
import logging
import secrets
import time
from contextlib import ExitStack

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.server import parsed
from comitia.logs import Formatter
from comitia.settings import Settings
from tests.service.operations.keys import FULL, PREDICTION, bearer

PREDICT = "/api/v1/models/{model}/predict"


def log_of(server):
    return [json.loads(line) for line in (server.data_dir / "log").read_text().splitlines()]


@pytest.fixture
def clients(keyed, eventually):
    """A connection to each process, by its id."""
    by_process = {}

    def connect():
        client = stack.enter_context(
            httpx.Client(base_url=f"{keyed.url}/api/v1", headers=bearer(FULL), verify=False, trust_env=False)
        )
        wanted = client.get("/jobs").headers["x-request-id"]
        (entry,) = eventually(lambda: [entry for entry in log_of(keyed) if entry.get("request_id") == wanted])
        by_process[entry["pid"]] = client
        return len(by_process) == 2

    with ExitStack() as stack:
        eventually(connect)
        yield by_process


def samples(server, name, **labels):
    families = text_string_to_metric_families(server.http.get(f"{server.url}/metrics").text)
    every = (sample for family in families for sample in family.samples)
    return [sample for sample in every if sample.name == name and labels.items() <= sample.labels.items()]


def total(server, name, **labels):
    return sum(sample.value for sample in samples(server, name, **labels))


def test_metrics_add_up_over_the_processes(keyed, clients, apple, eventually):
    def counts():
        return (
            total(keyed, "comitia_requests_total", route=PREDICT, status="200"),
            total(keyed, "comitia_requests_total", route=PREDICT, status="422"),
            total(keyed, "comitia_request_duration_seconds_bucket", route=PREDICT, le="+Inf"),
        )

    good, bad, timed = counts()
    for client in clients.values():
        for row in (apple, apple, apple, {}):
            client.post("/models/apples/predict", json={"rows": [row]})
    eventually(lambda: counts() == (good + 6, bad + 2, timed + 8))
    eventually(lambda: total(keyed, "comitia_loaded_models") >= 2)
    assert total(keyed, "comitia_database_up") == total(keyed, "comitia_blobs_up") == 1


def test_no_request_makes_up_a_label(keyed):
    word = secrets.token_hex()
    for method, path in (("GET", f"/{word}"), ("GET", f"/models/{word}"), ("PURGE", "/models")):
        keyed.http.request(method, path)
    labels = str([sample.labels for sample in samples(keyed, "comitia_requests_total")])
    assert "other" in labels and word not in labels and "PURGE" not in labels


def test_metrics_show_jobs_and_workers(server, forest, eventually):
    eventually(lambda: total(server, "comitia_jobs", status="succeeded") >= 1)
    assert total(server, "comitia_workers") == 1


def test_a_full_queue_says_when_to_come_back(keyed, apples_csv, refused):
    request = {"dataset": keyed.upload(apples_csv)["id"], "target": "variety"}
    waiting = parsed(keyed.http.post("/jobs", json=request))
    response = keyed.http.post("/jobs", json=request)
    assert refused(response, 429, "add workers") == "queue_full"
    assert int(response.headers["retry-after"]) > 0
    parsed(keyed.http.post(f"/jobs/{waiting['id']}/cancel"))
    assert keyed.http.post("/jobs", json=request).status_code == 202


def test_a_change_shows_in_every_process_within_a_second(clients, model_file, name, apple):
    writer, reader = clients.values()

    def answer(reference):
        return reader.post(f"/models/{reference}/predict", json={"rows": [apple]}).json().get("model")

    for version in (1, 2):
        parsed(writer.post("/models", params={"name": name}, content=model_file))
        parsed(writer.put(f"/models/{name}/aliases/live", json={"version": 1}))
        assert answer(f"{name}:{version}") == f"{name}:{version}"
    assert answer(f"{name}@live") == f"{name}:1"
    parsed(writer.put(f"/models/{name}/aliases/live", json={"version": 2}))
    writer.delete(f"/models/{name}:1").raise_for_status()
    time.sleep(1)
    assert [answer(f"{name}@live"), answer(name), answer(f"{name}:1")] == [f"{name}:2", f"{name}:2", None]


def test_requests_are_logged_by_id_and_without_keys(keyed, eventually):
    keyed.http.get(f"/models/{FULL}?key={PREDICTION}", headers={"X-Request-ID": FULL})
    keyed.http.get("/models", headers=bearer(FULL[:-1]))
    assert keyed.http.get("/jobs", headers={"X-Request-ID": "a b"}).headers["x-request-id"] != "a b"
    assert keyed.http.get("/no%0Aroute", headers={"X-Request-ID": "mine"}).headers["x-request-id"] == "mine"
    (entry,) = eventually(lambda: [entry for entry in log_of(keyed) if entry.get("request_id") == "mine"])
    assert (entry["message"], entry["status"]) == ("GET /api/v1/no%0Aroute", 404)
    text = (keyed.data_dir / "log").read_text()
    assert FULL[:-1] not in text and PREDICTION not in text


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_passwords_in_a_librarys_error_are_masked(monkeypatch, log_format):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "blob/secret")
    settings = Settings(database_url="postgresql://user:pass%22word@localhost/db", log_format=log_format)
    error = OSError(f'{settings.database_url} pass"word blob/secret blob%2Fsecret')
    record = logging.makeLogRecord({"msg": "%s", "args": (error,), "exc_info": (OSError, error, None)})
    line = Formatter(settings).format(record)
    assert line.count("postgresql://user:***@localhost/db *** *** ***") == 2


def test_no_port_is_open_but_the_one_asked_for(server, forest, keyed):
    """With a worker and its trainer that have done a job, and with a second API process."""
    for node in (server, keyed):
        processes = [psutil.Process(node.process.pid), *node.descendants()]
        sockets = [link for process in processes for link in process.net_connections("inet")]
        listening = {f"http://{link.laddr.ip}:{link.laddr.port}" for link in sockets if not link.raddr}
        assert listening == {node.url}
        assert {link.raddr.ip for link in sockets if link.raddr} <= {"127.0.0.1"}

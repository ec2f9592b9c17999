import json
from concurrent.futures import ThreadPoolExecutor

import pytest

TREE = {"method": "tree"}


def test_a_job_publishes_the_next_version(server, http, apples, name):
    request = {"dataset": apples, "target": "variety", "name": name, "learner": TREE}
    accepted = http.post("/jobs", json=request)
    assert accepted.status_code == 202
    queued = {"status": "queued", "progress": 0.0, "model": None, "error": None, "task": "classification"}
    assert accepted.json().items() >= queued.items()

    job = http.get(f"/jobs/{accepted.json()['id']}", params={"wait": 60}).json()
    assert (job["status"], job["progress"], job["model"], job["tries"]) == ("succeeded", 1.0, f"{name}:1", 1)
    assert server.train(**request)["model"] == f"{name}:2"
    assert job in http.get("/jobs", params={"status": "succeeded"}).json()["items"]


def test_unnamed_jobs_get_names_of_their_own(server, apples):
    first, second = (server.train(apples, "weight_g", learner=TREE) for _ in range(2))
    assert first["name"] != second["name"]
    assert (second["model"], second["task"]) == (f"{second['name']}:1", "regression")


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({"dataset": "nowhere"}, 404, ["nowhere"]),
        ({"target": "varity"}, 422, ["varity"]),
        ({"ignore": ["shape"]}, 422, ["shape"]),
        ({"name": "../x"}, 422, ["`name`", "../x"]),
        ({"targett": "variety"}, 422, ["`targett`"]),
        ({"learner": {"method": "forest"}}, 422, ["forest", "random_forest"]),
        ({"learner": {"n_estimators": 3}}, 422, ["`method`", "random_forest"]),
        (
            {"learner": {"method": "random_forest", "n_estimator": 3}},
            422,
            ["`learner.n_estimator`", "`n_estimators`?"],
        ),
        (
            {"learner": {"method": "random_forest", "n_estimators": 0}},
            422,
            ["`learner.n_estimators`", "got 0"],
        ),
        (
            {"learner": {"method": "bagging", "base": {"method": "tree", "depth": 3}}},
            422,
            ["`learner.base.depth`"],
        ),
    ],
)
def test_what_is_known_to_be_wrong_is_refused_at_submission(http, apples, refused, fields, status, words):
    before = http.get("/jobs").json()["total"]
    refused(http.post("/jobs", json={"dataset": apples, "target": "variety", **fields}), status, *words)
    assert http.get("/jobs").json()["total"] == before


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b"[" * 100_000], ids=lambda body: repr(body[:3]))
def test_a_body_that_is_no_job_is_refused(http, refused, body):
    refused(http.post("/jobs", content=body), 422)


def test_retries_with_one_key_make_one_job(http, apples, name, refused):
    request = {"dataset": apples, "target": "variety", "name": name, "learner": TREE}

    def submit(request):
        return http.post("/jobs", json=request, headers={"Idempotency-Key": name}, params={"wait": 60})

    with ThreadPoolExecutor(4) as pool:
        jobs = [response.json() for response in pool.map(submit, [request] * 4)]
    assert len({job["id"] for job in jobs}) == 1
    assert http.get(f"/models/{name}").json()["versions"] == [1]
    assert refused(submit({**request, "seed": 1}), 409, jobs[0]["id"]) == "idempotency_key_reused"


def test_events_follow_a_job_to_its_end(http, apples, refused):
    job = http.post("/jobs", json={"dataset": apples, "target": "variety", "learner": TREE}).json()
    response = http.get(f"/jobs/{job['id']}/events")
    assert response.headers["content-type"].startswith("text/event-stream")
    events = [json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:")]
    assert events[-1]["status"] == "succeeded"
    assert [event["progress"] for event in events] == sorted(event["progress"] for event in events)
    assert refused(http.get("/jobs/none/events"), 404) == "job_not_found"
    assert refused(http.post(f"/jobs/{job['id']}/cancel"), 409, "succeeded") == "job_finished"


def test_cancelling_frees_the_worker_and_the_dataset(server, http, apples, start_long_job, refused):
    running = start_long_job(server)
    assert refused(http.delete(f"/datasets/{running['dataset']}"), 409, running["id"]) == "dataset_in_use"
    same = {"dataset": running["dataset"], "target": "y", "learner": running["learner"]}
    waiting = http.post("/jobs", json=same, params={"wait": 0.05}).json()
    assert waiting["status"] == "queued"

    # A short job does not wait for the long ones.
    server.train(apples, "variety", learner=TREE)
    assert http.get(f"/jobs/{running['id']}").json()["status"] == "running"

    for job in (waiting, running, running):
        assert http.post(f"/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
    assert http.delete(f"/datasets/{running['dataset']}").status_code == 204
    next_in_lane = start_long_job(server)
    http.post(f"/jobs/{next_in_lane['id']}/cancel")
    for job in (waiting, running):
        assert http.get(f"/jobs/{job['id']}").json()["status"] == "cancelled"
        refused(http.get(f"/models/{job['name']}"), 404)

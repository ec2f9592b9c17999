import re
import socket
import subprocess

import httpx
import pytest
from fastapi import FastAPI
from pydantic import ValidationError

from benchmarks.server import Server
from comitia.errors import Forbidden
from comitia.settings import Settings
from comitia.web import keys
from comitia.web.guard import Guard
from comitia.web.policy import Access, RouteTable
from tests.service.operations.keys import FULL, METRICS, PREDICTION, bearer

NAVIGATION = {"Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"}


@pytest.fixture
def stranger(keyed):
    with httpx.Client(base_url=keyed.url, trust_env=False) as client:
        yield client


def statuses(client, headers):
    """Of every documented route."""
    paths = client.get("/openapi.json").json()["paths"]
    return {
        (method, path): client.request(method, re.sub(r"\{\w+\}", "1", path), headers=headers).status_code
        for path, item in paths.items()
        for method in item
    }


def test_without_a_key_only_health_checks_answer(stranger, refused):
    answering = {path for (_, path), status in statuses(stranger, {}).items() if status != 401}
    assert "/health/ready" in answering
    assert all(re.fullmatch(r"(/v2)?/health/\w+|.*/(docs|ping|health)", path) for path in answering)
    for path in ("/", "/metrics", "/no/such/route", "/api/v1/models/", "/health/live/%2e%2e/%2e%2e/metrics"):
        response = stranger.get(path)
        assert refused(response, 401, "Authorization") == "key_required"
        assert response.headers["www-authenticate"] == "Bearer"


def test_a_route_that_says_nothing_needs_a_full_key():
    app = FastAPI()
    app.get("/new")(lambda: "data")
    route = RouteTable(app).find("HEAD", "/new")
    assert (route.template, route.access) == ("/new", Access.FULL)


@pytest.mark.parametrize(
    "key",
    [FULL[:-1], FULL + "x", FULL.upper(), f"{FULL},{PREDICTION}", "é"],
    ids=["shorter", "longer", "capitals", "two keys", "not ASCII"],
)
def test_a_wrong_key_is_refused_and_not_repeated(stranger, refused, key):
    response = stranger.get("/api/v1/models", headers={"Authorization": f"Bearer {key}".encode()})
    assert refused(response, 401) == "invalid_key"
    assert key not in response.text


def test_limited_keys_open_their_own_routes_only(stranger, apple, refused):
    public = {route for route, status in statuses(stranger, {}).items() if status != 401}

    def opened(key):
        return {route for route, status in statuses(stranger, bearer(key)).items() if status != 403} - public

    assert opened(METRICS) == {("get", "/metrics")}
    of_a_model = {path.rpartition("/")[2] for _, path in opened(PREDICTION) if not path.startswith("/v2")}
    assert of_a_model <= {"predict", "explain", "invocations", "ping", "health", "version"}
    # With a query, a prediction takes FastAPI's door rather than the shortcut.
    for query in ("", "?aggregation=vote"):
        path, request = f"/api/v1/models/apples/predict{query}", {"rows": [apple]}
        assert stranger.post(path, json=request, headers=bearer(PREDICTION)).status_code == 200
        assert stranger.post(path, json=request).status_code == 401
    response = stranger.get("/api/v1/models/apples/file", headers=bearer(PREDICTION))
    assert refused(response, 403, "limited to prediction") == "key_not_permitted"


def test_swagger_ui_is_told_about_keys(stranger):
    document = stranger.get("/openapi.json").json()
    assert document["components"]["securitySchemes"]["key"] == {"type": "http", "scheme": "bearer"}
    assert document["security"] == [{"key": []}]
    assert document["paths"]["/health/live"]["get"]["security"] == []
    assert "http://" not in stranger.get("/docs").text


def test_a_browser_signs_in_and_out(stranger):
    page = stranger.get("/api/v1/models", headers={"Accept": "text/html,*/*"})
    assert page.status_code == 401
    assert 'value="/api/v1/models"' in page.text
    for key in ("wrong", PREDICTION):
        assert "set-cookie" not in stranger.post("/sign-in", data={"key": key}).headers

    response = stranger.post("/sign-in", data={"key": f" {FULL} ", "next": "/api/v1/models"})
    cookie = response.headers["set-cookie"]
    assert (response.status_code, response.headers["location"]) == (303, "/api/v1/models")
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and FULL not in cookie
    assert stranger.get("/").status_code == 200
    # Another port of the same host is the same site to a cookie.
    assert stranger.delete("/api/v1/models/x:1", headers={"Origin": "http://127.0.0.1:1"}).status_code == 403

    stranger.post("/sign-out")
    assert stranger.get("/").status_code == 401


@pytest.mark.parametrize(
    "destination", ["//a.example", "/\\a.example", "https://a.example", "/\t/a", '"><b>']
)
def test_signing_in_never_leads_elsewhere(stranger, destination):
    assert stranger.post("/sign-in", data={"key": FULL, "next": destination}).headers["location"] == "/"
    assert "<b>" not in stranger.post("/sign-in", data={"next": f"/{destination}"}).text


def test_a_cookie_ends_with_its_time_or_its_key(monkeypatch):
    ring, cookie = keys.Keys(Settings(api_keys="one,two")), keys.session_cookie(b"two")
    assert ring.grant_session(cookie) is Access.FULL
    assert ring.grant_session(f"9{cookie}") is None
    assert keys.Keys(Settings(api_keys="one")).grant_session(cookie) is None
    monkeypatch.setattr(keys, "SESSION_SECONDS", -1)
    assert ring.grant_session(keys.session_cookie(b"two")) is None


@pytest.mark.parametrize(
    ("method", "headers", "code"),
    [
        ("GET", {"Host": "other.example:8000"}, "host_not_allowed"),
        ("GET", {"Host": "localhost.other.example"}, "host_not_allowed"),
        ("GET", {"Host": "other.example", "Sec-Fetch-Site": "same-origin"}, "host_not_allowed"),
        ("POST", {"Origin": "https://other.example"}, "cross_site_request"),
        ("POST", {"Origin": "null"}, "cross_site_request"),
        ("POST", {"Origin": "http://127.0.0.1:1"}, "cross_site_request"),
        ("POST", {"Sec-Fetch-Site": "cross-site", **NAVIGATION}, "cross_site_request"),
        ("GET", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"}, "cross_site_request"),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}, "cross_site_request"),
        ("OPTIONS", {"Origin": "https://other.example"}, "cross_site_request"),
    ],
)
def test_loopback_refuses_other_sites(http, refused, method, headers, code):
    for path in ("/datasets", "/models/x/predict"):
        assert refused(http.request(method, path, headers=headers), 403) == code


def test_loopback_admits_its_own_pages_and_links_to_them(server, http):
    for headers in (
        {"Host": "LOCALHOST:9000"},
        {"Host": "[::1]:8000"},
        {"Origin": server.url},
        {"Origin": server.url, "Sec-Fetch-Site": "same-origin"},
        {"Sec-Fetch-Site": "none", **NAVIGATION},
        {"Sec-Fetch-Site": "cross-site", **NAVIGATION},
    ):
        assert http.get("/models", headers=headers).status_code == 200, headers


def test_a_proxy_is_admitted_by_name():
    guard = Guard(Settings(allowed_hosts="Models.example, b.example"))
    guard.check("POST", {b"host": b"models.example:8443"}, Access.FULL)
    guard.check("POST", {b"host": b"127.0.0.1:8000", b"origin": b"http://b.example"}, Access.FULL)
    with pytest.raises(Forbidden):
        guard.check("GET", {b"host": b"c.example"}, Access.FULL)


@pytest.mark.parametrize("host", ["0.0.0.0", "0"])
def test_no_other_address_without_keys(tmp_path, host):
    # With the port taken, even a broken check could not listen beyond loopback.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        server = Server(tmp_path, api_keys=" , ")
        command = [*server.command, "--host", host, "--port", str(taken.getsockname()[1])]
        done = subprocess.run(command, env=server.environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "COMITIA_API_KEYS" in done.stderr


@pytest.mark.parametrize(
    "setting",
    [
        {"api_keys": '["s3cret"]'},
        {"database_url": "postgresql://user:p@s3cret@localhost/db"},
        {"database_url": "mysql://user:s3cret@localhost/db"},
        {"blob_url": "s3://key:s3cret@bucket"},
        {"allowed_hosts": "https://models.example/"},
    ],
)
def test_a_mistyped_setting_is_refused_without_showing_it(setting):
    with pytest.raises(ValidationError) as refusal:
        Settings(**setting)
    assert "s3cret" not in str(refusal.value)

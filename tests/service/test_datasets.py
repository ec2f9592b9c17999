import gzip
import io
import socket

import numpy as np
import polars as pl
import pytest

TABLE = b"size,kind\n1,a\n2,b\n,a\n"
COLUMNS = [
    {"name": "size", "type": "number", "missing": 1, "distinct": 2},
    {"name": "kind", "type": "category", "missing": 0, "distinct": 2},
]


def parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


def stored_files(server):
    return {*server.stored("datasets"), *server.data_dir.glob("scratch/*")}


@pytest.mark.parametrize(
    "content",
    [TABLE, gzip.compress(TABLE), parquet(pl.read_csv(TABLE)), pl.read_csv(TABLE).write_json().encode()],
    ids=["csv", "gzip", "parquet", "json"],
)
def test_every_way_of_sending_a_file_gives_the_same_table(http, content):
    for request in (
        {"content": content},
        {"content": content, "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
        {"content": iter([content[:5], content[5:]])},
        {"files": {"file": ("table", content)}},
    ):
        response = http.post("/datasets", **request)
        assert response.status_code == 201, response.text
        assert (response.json()["rows"], response.json()["columns"]) == (3, COLUMNS)


def test_a_file_name_is_only_a_name(http):
    dataset = http.post("/datasets", files={"file": ("../../größe.csv.gz", TABLE)}).json()
    assert dataset["name"] == "größe"


def test_a_name_means_its_newest_upload(server, http, name):
    first, second = server.upload(TABLE, name=name), server.upload(TABLE, name=name)
    assert http.get(f"/datasets/{name}").json() == second
    assert http.get(f"/datasets/{first['id']}").json() == first


def test_options_override_what_is_inferred(server):
    dataset = server.upload(TABLE, types='{"size": "category"}')
    assert dataset["columns"][0]["type"] == "category"


def test_preview_list_and_delete(server, http, refused):
    older, newer = server.upload(TABLE), server.upload(TABLE)
    preview = http.get(f"/datasets/{newer['id']}/preview", params={"rows": 2}).json()
    assert preview == {"rows": [{"size": 1, "kind": "a"}, {"size": 2, "kind": "b"}]}
    page = http.get("/datasets", params={"limit": 1, "offset": 1}).json()
    assert page["items"] == [older]

    assert http.delete(f"/datasets/{newer['id']}").status_code == 204
    assert http.get("/datasets").json()["total"] == page["total"] - 1
    assert refused(http.get(f"/datasets/{newer['id']}"), 404, newer["id"]) == "dataset_not_found"
    assert f"datasets/{newer['id']}" not in server.stored("datasets")


def test_a_large_file_is_read_or_refused_like_a_small_one(server, http, refused):
    content = pl.DataFrame({"x": np.linspace(0, 1, 150_000), "y": "a"}).write_csv()
    assert http.post("/datasets", files={"file": content}).json()["rows"] == 150_000
    refused(http.post("/datasets", content=content + "1,a,surplus\n"), 422, "150002")


@pytest.mark.parametrize(
    ("request_", "word"),
    [
        ({"content": b""}, "empty"),
        ({"content": b"a,b\n1,2\n3,4\n5,6,7\n"}, "4"),
        ({"content": TABLE, "params": {"seperator": ";"}}, "seperator"),
        ({"files": {"table": TABLE}}, "'table'"),
        ({"files": {"file": TABLE}, "data": {"name": "x"}}, "query"),
        (
            {"content": b"--x\r\nbroken", "headers": {"Content-Type": "multipart/form-data; boundary=x"}},
            "multipart",
        ),
        ({"content": TABLE, "headers": {"Content-Type": "multipart/form-data"}}, "multipart"),
    ],
)
def test_a_refused_upload_leaves_nothing_behind(server, http, apples, refused, request_, word):
    before = stored_files(server), http.get("/datasets").json()["total"]
    refused(http.post("/datasets", **request_), 422, word)
    assert (stored_files(server), http.get("/datasets").json()["total"]) == before


@pytest.mark.parametrize("path", ["datasets", "jobs", "models", "models/any/predict"])
def test_a_body_declared_too_large_is_refused_before_it_is_sent(http, path):
    with socket.create_connection((http.base_url.host, http.base_url.port), timeout=30) as connection:
        head = f"POST /api/v1/{path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {10**12}\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")

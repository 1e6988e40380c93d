"""Web addresses and databases, on servers that the tests start themselves."""

import gzip
import socket
import sqlite3
import threading
import time
import traceback
from contextlib import closing
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest
from postgres import PASSWORD, postgres  # noqa: F401

from assay.data.reading import read_as, read_table
from assay.data.reading.sources import filled, recordable, without_secrets
from assay.data.samples import SAMPLES
from assay.errors import InputError, SourceUnavailableError
from assay.study.reading import Reading

SECRET = "hunter2-secret"
SCRIPT = """
CREATE TABLE sales (id integer, town text, amount numeric(9, 3), sold timestamp);
INSERT INTO sales VALUES (1, '北京', 1.234, '2024-01-31 10:00:00'),
    (2, '50% off', NULL, NULL), (3, '北京', 2.5, NULL);
CREATE TABLE other (x integer);
"""


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:].partition("?")[0]
        body = gzip.compress(b"a;b\n1,5;x\n2,5;y\n")
        if name == "trickle":
            self.trickle()
            return
        if name.startswith("gzip"):
            body = gzip.compress(b"a;b\n1,5;x\n") + gzip.compress(b"2,5;y\n")
            body = body[:-12] if name == "gzip-cut" else body
        self.send_response(int(name) if name.isdigit() else 200)
        self.send_header("Content-Encoding", "gzip" if name.startswith("gzip") else "identity")
        self.send_header("Location", "/table")
        self.send_header("Content-Length", str(len(body) + (name == "cut")))
        self.end_headers()
        self.wfile.write(body)

    def trickle(self):
        """Not even the headers ever end."""
        for byte in b"HTTP/1.0 200 OK\r\nServer: slow":
            self.wfile.write(bytes([byte]))
            time.sleep(0.05)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def site():
    with HTTPServer(("127.0.0.1", 0), Pages) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://ann:{SECRET}@127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def closed_port():
    with socket.socket() as held:  # Bound by this test, and not listening.
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def database(request, tmp_path_factory):
    if request.param == "sqlite":
        path = tmp_path_factory.mktemp("数据 库") / "sales.db"
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(SCRIPT)
        return f"sqlite:///{path}"
    server = request.getfixturevalue("postgres")
    url = server.create_database("shop", driver=None)
    with server.connect("shop") as connection:
        connection.execute(SCRIPT)
    return url


def refusal(source, **settings):
    with pytest.raises(InputError) as caught:
        read_table(source, Reading(**settings))
    shown = "".join(traceback.format_exception(caught.value))
    assert SECRET not in shown
    assert PASSWORD not in shown
    return caught.value


@pytest.mark.parametrize("page", ["table", "302", "gzip-members"])
def test_a_web_address_is_read_like_a_file(site, page):
    assert read_table(f"{site}/{page}").frame["a"].tolist() == [1.5, 2.5]


@pytest.mark.parametrize(
    ("page", "passing"),
    [("404", False), ("401", False), ("503", True), ("429", True), ("cut", True), ("gzip-cut", True)],
)
def test_only_passing_web_failures_are_worth_a_retry(site, page, passing):
    assert isinstance(refusal(f"{site}/{page}?token={SECRET}"), SourceUnavailableError) == passing


@pytest.mark.parametrize("scheme", ["http", "postgresql"])
def test_a_server_that_is_down_is_worth_a_retry(scheme, closed_port):
    assert isinstance(refusal(f"{scheme}://ann:{SECRET}@127.0.0.1:{closed_port}/x"), SourceUnavailableError)


@pytest.mark.parametrize(
    "query", ["sales", "-- all\nSELECT * FROM sales WHERE town LIKE '%' AND town <> ':x';"]
)
def test_a_table_or_a_query_is_read_with_its_types(database, query):
    data = read_table(database, Reading(query=query))
    assert [column.type for column in data.columns] == ["number", "category", "number", "date"]
    assert data.frame.iloc[0].tolist() == [1, "北京", 1.234, datetime(2024, 1, 31, 10)]
    (again,) = read_as(database, data.columns, Reading(query=query))
    assert again.frame.equals(data.frame)


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM sales",
        "WITH gone AS (DELETE FROM sales RETURNING *) SELECT * FROM gone",
        "WITH one AS (SELECT 1) DELETE FROM sales RETURNING *",
        "SELECT 1; COMMIT; DELETE FROM sales; COMMIT",
    ],
)
def test_a_query_cannot_write(database, query):
    assert "only read" in str(refusal(database, query=query))
    assert len(read_table(database, Reading(query="sales")).frame) == 3


def test_a_trickling_server_is_given_up(site):
    assert "read.max_seconds" in str(refusal(f"{site}/trickle", max_seconds=1))


def test_a_query_that_never_ends_is_given_up(database):
    endless = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n"
    query = endless if database.startswith("sqlite") else "SELECT pg_sleep(600)"
    before = set(threading.enumerate())
    assert "read.max_seconds" in str(refusal(database, query=query, max_seconds=1))
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()


def test_an_infinite_date_is_missing(postgres):  # noqa: F811
    query = "SELECT d::date AS d, d::timestamptz AS t FROM unnest('{2024-01-31 10:00+02,infinity}'::text[]) d"
    data = read_table(postgres.url(), Reading(query=query))
    assert data.frame.iloc[0].tolist() == [datetime(2024, 1, 31), datetime(2024, 1, 31, 8)]
    assert data.frame.iloc[1].isna().all() and "infinite: 2 cells" in " ".join(data.notes)


def test_a_file_that_changes_while_it_is_read_is_worth_a_retry(saved, small_blocks):
    learned = read_table(pd.DataFrame({"a": [1.5, 2.5], "b": [1, 3]})).columns
    batches = read_as(saved("a,b\n" + "1.5,1\n" * 9000), learned)
    next(batches)
    saved("a,b\n" + "2.5,3\n" * 8000)
    with pytest.raises(SourceUnavailableError, match="changed while it was read"):
        list(batches)


@pytest.mark.parametrize(
    ("url", "recorded"),
    [
        ("https://h.test/a.csv?pw=abc&page=2", "https://h.test/a.csv?pw=***&page=2"),
        ("https://h.test/swordfish/sales_2024-01.csv", "https://h.test/***/sales_2024-01.csv"),
        ("https://h.test:8/swordfish", "https://h.test:8/***"),
        ("https://h.test/x9K2mQ7vB4zL1pW8.csv?c2VjcmV0==#abc", "https://h.test/***?***"),
        ("https://ann:p?w@h.test/a.csv", "https://***@h.test/a.csv"),
        ("https://h.test/api/${KEY}/rows?k=${KEY}", "https://h.test/api/${KEY}/rows?k=${KEY}"),
        ("postgresql://db/shop?sslmode=require&pw=abc", "postgresql://db/shop?sslmode=require&pw=***"),
        ("sqlite:////data/R&D #1.db", "sqlite:////data/R&D #1.db"),
    ],
)
def test_no_more_of_an_address_is_recorded_than_is_safe(url, recorded):
    assert recordable(url) == recordable(recorded) == without_secrets(recorded) == recorded
    if url != recorded:
        with pytest.raises(InputError, match="not recorded"):
            filled(recorded)


def test_database_slips_are_named(database):
    assert "'sales'" in str(refusal(database))
    assert "Did you mean 'sales'" in str(refusal(database, query="sale"))
    assert "named 'id'" in str(refusal(database, query="SELECT id, id FROM sales"))
    assert "read.max_rows" in str(refusal(database, query="sales", max_rows=2))
    assert read_table(database, Reading(query="other")).frame.shape == (0, 1)


def test_a_password_comes_from_the_environment_and_is_never_shown(postgres, monkeypatch):  # noqa: F811
    url = postgres.url(password="${SHOP_PASSWORD}")
    assert "SHOP_PASSWORD" in str(refusal(url))
    monkeypatch.setenv("SHOP_PASSWORD", SECRET)
    assert not isinstance(refusal(url), SourceUnavailableError)
    monkeypatch.setenv("SHOP_PASSWORD", PASSWORD)
    assert read_table(url, Reading(query="SELECT 2.5 AS x")).frame["x"].tolist() == [2.5]


def test_a_mistyped_source_is_refused_and_nothing_is_created(tmp_path):
    assert "no database file" in str(refusal(f"sqlite:///{tmp_path}/typo.db"))
    assert "no file" in str(refusal(tmp_path / "typo.csv"))
    assert "folder" in str(refusal(tmp_path))
    assert "database URL" in str(refusal(f"nosuch://ann:{SECRET}@127.0.0.1/x"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_has_its_target_and_the_rows_it_promises(name):
    frame = read_table(f"sample:{name}").frame
    assert SAMPLES[name].target in frame
    assert SAMPLES[name].description.startswith(f"{len(frame):,} ")

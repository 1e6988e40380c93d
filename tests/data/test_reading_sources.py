"""Web addresses and databases, on servers that the tests start themselves."""

import gzip
import socket
import sqlite3
import threading
import traceback
from contextlib import closing
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from postgres import PASSWORD, postgres  # noqa: F401

from assay.data.reading import read_as, read_table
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
        self.send_response(int(name) if name.isdigit() else 200)
        self.send_header("Location", "/table")
        self.send_header("Content-Length", str(len(body) + (name == "cut")))
        self.end_headers()
        self.wfile.write(body)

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


@pytest.mark.parametrize("page", ["table", "302"])
def test_a_web_address_is_read_like_a_file(site, page):
    assert read_table(f"{site}/{page}").frame["a"].tolist() == [1.5, 2.5]


@pytest.mark.parametrize(
    ("page", "passing"), [("404", False), ("401", False), ("503", True), ("429", True), ("cut", True)]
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

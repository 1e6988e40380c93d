"""A query's result, through SQLAlchemy, on a connection that cannot write."""

import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError, SQLAlchemyError

from assay.data.reading.deadline import within_deadline
from assay.data.reading.formats.files import File
from assay.data.reading.parts import Part, Request, cells_of, clean_name
from assay.data.reading.sources import filled, scrubbed, without_secrets
from assay.errors import InputError, SourceUnavailableError, quoted, unknown

_BATCH_ROWS = 20_000
_QUERY = re.compile(r"(?:\s|\(|--.*+|/\*(?s:.*?)\*/)*+(?:select|with|values|table)[\s(*]", re.I)
_PERMANENT_FAULT = re.compile(
    r"authentication|password|does not exist|denied|unknown database|pg_hba|invalid", re.I
)


def parts(file: File) -> Iterator[Part]:
    with file.unpacked() as path:
        yield from query_parts(f"sqlite:///{path}", file.request)


def query_parts(source: str, request: Request) -> Iterator[Part]:
    drivers: list[Any] = []

    def cancel() -> None:
        for driver in drivers:
            for method in ("interrupt", "cancel_safe"):  # SQLite's and psycopg's.
                if hasattr(driver, method):
                    getattr(driver, method)()

    batches = _query_parts(source, request, drivers)
    return within_deadline(batches, without_secrets(source), request.reading.max_seconds, cancel)


def _query_parts(source: str, request: Request, drivers: list[Any]) -> Generator[Part, None, None]:
    name, engine, connected = without_secrets(source), _engine(source), False
    try:
        with engine.connect() as connection:
            connected = True
            drivers.append(connection.connection.driver_connection)
            if engine.driver == "psycopg":
                _allow_infinity(drivers[0])
            result = _run(_read_only(connection), request.reading.query, name)
            names = [clean_name(key) for key in result.keys()]  # noqa: SIM118
            yield Part(names, [cells_of([])] * len(names))
            for rows in result.partitions(_BATCH_ROWS):
                yield Part(names, [cells_of(values) for values in zip(*rows, strict=True)])
    except SQLAlchemyError as error:
        cause = scrubbed(" ".join(str(getattr(error, "orig", None) or error).split()), source)
        # The driver's own error may quote the URL, so it is not chained.
        if _is_temporary(error, engine.name, connected):
            raise SourceUnavailableError(f"{name} is not available: {cause}. Try again later.") from None
        remedy = "Check read.query, which may only read." if connected else "Check the URL and its password."
        raise InputError(f"Cannot read {name}: {cause}. {remedy}") from None
    finally:
        engine.dispose()


def _engine(source: str) -> sa.Engine:
    name, address = without_secrets(source), filled(source)
    try:
        path = address.removeprefix("sqlite:///")
        # A file's name may hold % or ?, which mean something else in a URL.
        is_file = path != address and Path(path).is_file()
        url = sa.URL.create("sqlite", database=path) if is_file else sa.make_url(address)
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        # SQLite would create the file.
        names_a_file = url.get_backend_name() == "sqlite" and "uri" not in url.query
        if names_a_file and not Path(url.database or "").is_file():
            raise InputError(f"There is no database file {url.database or ''}. Check the path in {name}.")
        return sa.create_engine(url, poolclass=sa.NullPool)
    except InputError:
        raise
    except ImportError as error:
        extra = 'In the project, run pip install ".[postgres]".'
        remedy = extra if "psycopg" in str(error) else "Install that driver."
        raise InputError(f"{name} needs a database driver: {error}. {remedy}") from None
    except (ArgumentError, ValueError):
        raise InputError(
            f"{name} is neither a web address nor a database URL that SQLAlchemy knows. Write it like "
            "postgresql://user:${PASSWORD}@host/database."
        ) from None


def _allow_infinity(driver: Any) -> None:
    """Python's dates cannot hold PostgreSQL's `infinity`, so dates are fetched as ISO text."""
    from psycopg.types.string import TextLoader

    driver.execute("SET DateStyle = ISO")
    driver.commit()
    for name in ("date", "timestamp", "timestamptz"):
        driver.adapters.register_loader(name, TextLoader)


def _read_only(connection: sa.Connection) -> sa.Connection:
    """Elsewhere, only a query is accepted, and its transaction is never committed."""
    if connection.dialect.name == "postgresql":
        return connection.execution_options(postgresql_readonly=True)
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA query_only = ON")
    elif connection.dialect.name in ("mysql", "mariadb"):
        connection.exec_driver_sql("START TRANSACTION READ ONLY")
    return connection


def _run(connection: sa.Connection, query: str | None, name: str) -> sa.CursorResult:
    if query and _QUERY.match(query):
        options = {"stream_results": True, "no_parameters": True}
        return connection.exec_driver_sql(query.strip().removesuffix(";"), execution_options=options)
    inspector = sa.inspect(connection)
    tables = [*inspector.get_table_names(), *inspector.get_view_names()]
    if connection.dialect.name == "postgresql":
        tables += inspector.get_materialized_view_names()
    if not query and len(tables) != 1:
        raise InputError(
            f"Set read.query to a SELECT statement or a table. {name} has {quoted(tables, 20) or 'none'}."
        )
    table, schema = query or tables[0], None
    if table not in tables:
        schema, _, table = table.rpartition(".")
        if schema not in inspector.get_schema_names() or not inspector.has_table(table, schema):
            if " " in str(query):
                raise InputError("read.query may only read. Give a SELECT statement or the name of a table.")
            raise unknown("table", query, tables)
    everything = sa.select(sa.text("*")).select_from(sa.table(table, schema=schema))
    return connection.execute(everything, execution_options={"stream_results": True})


def _is_temporary(error: SQLAlchemyError, backend: str, connected: bool) -> bool:
    if not isinstance(error, DBAPIError):
        return False
    if backend == "sqlite":
        return "locked" in str(error.orig)
    lost = error.connection_invalidated
    return lost or (
        not connected and isinstance(error, OperationalError) and not _PERMANENT_FAULT.search(str(error.orig))
    )

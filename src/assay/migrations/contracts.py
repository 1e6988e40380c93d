"""Format 1 of a contract did not mark the expectations that assay wrote. They are told by their form."""

from typing import Any

Entry = dict[str, Any]

_PROFILED_ROWS = 100_000


def learned_entries(entries: list[Entry], meta: dict[str, Any]) -> list[Entry]:
    """assay's came first, one of a type for each column. One that the user edited is not among them."""
    firsts: dict[tuple[str, str | None], Entry] = {}
    for entry in entries:
        if _fits_the_table(entry["type"], entry["kwargs"], meta.get("types", {}), meta.get("reference", {})):
            firsts.setdefault((entry["type"], entry["kwargs"].get("column")), entry)
    return list(firsts.values())


def _fits_the_table(kind: str, arguments: Entry, types: dict[str, str], reference: dict[str, Entry]) -> bool:
    if kind == "expect_column_to_exist":
        return arguments.keys() == {"column"} and arguments["column"] in types
    if kind == "expect_table_row_count_to_be_between" and arguments.keys() == {"min_value"}:
        half = int(arguments["min_value"] or 0)
        profiled = {len(range(0, rows, 1 + abs(rows) // _PROFILED_ROWS)) for rows in (2 * half - 1, 2 * half)}
        return all(sum(spread["counts"]) in profiled for spread in reference.values())
    if kind == "expect_column_values_to_be_in_set" and arguments.keys() == {"column", "value_set", "mostly"}:
        spread, values = reference.get(arguments["column"]), set(arguments["value_set"])
        if spread is None or spread["cuts"] is not None:
            return False
        common, others = set(spread["levels"]), spread["counts"][-2]
        is_whole = not others and sum(spread["counts"]) < _PROFILED_ROWS / 2
        return values == common if is_whole else values >= common
    return False

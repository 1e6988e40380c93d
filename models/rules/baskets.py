"""Baskets as a sparse matrix, from whatever holds them in memory."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from assay.errors import InputError, quoted
from assay.models.rules.numbering import number_items


class Baskets(NamedTuple):
    """A row for each basket and a column for each item. Each column lists its baskets once, in order."""

    matrix: sparse.csc_array
    items: pa.Array

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.matrix.indptr)

    def ranked(self) -> Self:
        """The commonest item first, ties by name, without items that are in no basket."""
        by_name = pc.sort_indices(self.items).to_numpy().astype(np.int64)
        counts = self.counts
        order = by_name[np.argsort(-counts[by_name], kind="stable")][: np.count_nonzero(counts)]
        return self._replace(matrix=self.matrix[:, order], items=self.items.take(order))

    def aligned(self, items: np.ndarray) -> sparse.csc_array:
        """The matrix with these items as its columns. Items match by their text, so 7 is "7"."""
        wanted = pa.array(items).cast(pa.string())
        places = pc.index_in(wanted, self.items.cast(pa.string())).fill_null(len(self.items)).to_numpy()
        rows, columns = self.matrix.shape
        bounds = np.append(self.matrix.indptr, self.matrix.indptr[-1:])
        with_blank = sparse.csc_array((self.matrix.data, self.matrix.indices, bounds), (rows, columns + 1))
        return with_blank[:, places]

    def lists(self) -> pd.Series:
        by_basket = self.matrix.tocsr()
        return pd.Series(item_lists(by_basket.indptr, by_basket.indices, self.items))


def as_baskets(source: Any, known: Iterable[Any] = ()) -> Baskets:
    """Take lists of items, a column of such lists, a 0/1 matrix, or a table of categories.

    Items `known` from training keep a column of categories from being misread when it holds only 0 and 1.

    >>> as_baskets([["tea", "jam", "tea"], []]).lists().tolist()
    [['tea', 'jam'], []]
    >>> as_baskets(pd.DataFrame({"tea": [1, 0], "day": ["Mon", None]})).lists().tolist()
    [['tea', 'day=Mon'], []]
    """
    if isinstance(source, Baskets):
        return source
    if sparse.issparse(source):
        return Baskets(sparse.csc_array(source != 0), pa.array(np.arange(source.shape[1])))
    if isinstance(source, np.ndarray) and source.ndim == 2 and _is_zero_one(source):
        return as_baskets(sparse.csc_array(source == 1))
    if isinstance(source, pd.DataFrame):
        if source.shape[1] != 1 or not any(
            map(pd.api.types.is_list_like, source.iloc[:, 0].dropna().head(1))
        ):
            return _from_table(source, set(known))
        source = source.iloc[:, 0]
    if (
        isinstance(source, pd.Series)
        and isinstance(source.dtype, pd.ArrowDtype)
        and source.dtype.type is list
    ):
        lists = pa.chunked_array(pa.array(source)).combine_chunks()
        coded = lists.flatten().dictionary_encode(null_encoding="encode")
        return _from_codes(
            lists.value_lengths().fill_null(0).to_numpy(), coded.indices.to_numpy(), coded.dictionary
        )
    if isinstance(source, pd.Series) and source.hasnans:  # A missing basket is empty, as in Arrow's lists.
        source = [() if missing else basket for basket, missing in zip(source, source.isna(), strict=True)]
    if isinstance(source, str | bytes | Mapping) or not isinstance(source, Iterable):
        raise InputError(f"Baskets cannot be a {type(source).__name__}. Pass a list of lists of items.")
    return _from_lists(list(source))


def item_lists(bounds: np.ndarray, codes: np.ndarray, items: pa.Array) -> pd.arrays.ArrowExtensionArray:
    """A column of Arrow lists, which costs no Python object until a cell is read."""
    lists = pa.ListArray.from_arrays(bounds.astype(np.int32), items.take(codes))
    return pd.arrays.ArrowExtensionArray(lists)


def compressed(matrix: sparse.csc_array | sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The bounds and the indices, in the one pair of types that the kernels are compiled for."""
    return matrix.indptr.astype(np.int64), np.require(matrix.indices, np.int32, ["C", "W"])


def _from_lists(baskets: list[Any]) -> Baskets:
    for kind in set(map(type, baskets)):
        if issubclass(kind, str | bytes) or not hasattr(kind, "__len__"):
            raise InputError(f"A basket cannot be a {kind.__name__}. Make each one a list of its items.")
    sizes = np.fromiter(map(len, baskets), np.int64, len(baskets))
    entries: list[Any] = []
    for basket in baskets:
        entries.extend(basket)
    return _from_codes(sizes, *number_items(entries))


def _from_codes(sizes: np.ndarray, codes: np.ndarray, items: pa.Array) -> Baskets:
    bounds = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=bounds[1:])
    matrix = sparse.csr_array((np.ones(len(codes), bool), codes, bounds), (len(sizes), len(items))).tocsc()
    matrix.sum_duplicates()
    if items.null_count:
        matrix, items = matrix[:, np.flatnonzero(items.is_valid())], items.drop_null()
    return Baskets(matrix, items if len(items) else pa.array([], pa.string()))


def _from_table(frame: pd.DataFrame, known: set[Any]) -> Baskets:
    """A 0/1 column is an item; any other gives an item `column=value` for each value."""
    names, holders = [], [np.empty(0, np.int64)]
    for name, column in frame.items():
        may_be_item = column.dtype.kind in "biuf" and known.isdisjoint([f"{name}=0", f"{name}=1"])
        if may_be_item and _is_zero_one(values := column.to_numpy(float, na_value=0)):
            names.append(str(name))
            holders.append(np.flatnonzero(values))
            continue
        codes, levels = pd.factorize(column)
        names += [f"{name}={value_text(level)}" for level in levels]
        ends = np.bincount(codes + 1, minlength=1).cumsum()
        holders += np.split(np.argsort(codes, kind="stable"), ends[:-1])[1:]
    if repeated := list(pd.Index(names)[pd.Index(names).duplicated()]):
        raise InputError(f"More than one column gives the item {quoted(repeated)}. Rename the columns.")
    bounds, rows = np.cumsum([len(part) for part in holders]), np.concatenate(holders)
    matrix = sparse.csc_array((np.ones(len(rows), bool), rows, bounds), (len(frame), len(names)))
    return Baskets(matrix, pa.array(names, pa.string()))


def value_text(value: Any) -> str:
    """A column of whole numbers turns to floats when a cell is missing, and must name the same items."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _is_zero_one(values: np.ndarray) -> bool:
    return values.dtype.kind in "biuf" and bool(((values == 0) | (values == 1)).all())

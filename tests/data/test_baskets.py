"""The same baskets, however they were saved."""

import json

import numpy as np
import pandas as pd
import pytest
from shared_baskets import FILES, basket_lines
from shared_data import shared_path

from assay.data.basket_tables import KnownItems
from assay.data.baskets import read_baskets
from assay.data.steps.items import split_items
from assay.errors import InputError
from assay.study.reading import Reading
from assay.study.rules import Mining

NAMES = ["whole milk", "面包", "jam", "=1+1", "tea", "egg", "<b>"]
_rng = np.random.default_rng(0)
BASKETS = [_rng.choice(NAMES, size, replace=False).tolist() for size in [1, *_rng.integers(1, 6, 38), 1]]
PAIRS = [(1000 + order, item) for order, basket in enumerate(BASKETS) for item in basket]
MATRIX = pd.DataFrame([[name in basket for name in NAMES] for basket in BASKETS], columns=NAMES)
PADDED = pd.DataFrame([basket + [None] * (5 - len(basket)) for basket in BASKETS])


def lines(separator=",", start=lambda place: ""):
    return "".join(start(place) + separator.join(basket) + "\n" for place, basket in enumerate(BASKETS))


TEXTS = {
    "commas": lines(),
    "spaced commas": lines(" , ").replace("\n", "\r\n"),
    "notes above and below": "# Exported: 2024-03-09\n" + lines() + "Source: till 4\n",
    "unbreakable spaces": lines().replace(" ", "\xa0"),
    "tabs": lines("\t"),
    "chinese commas": lines("，"),
    "ids": lines(start=lambda place: f"T{place},"),
    "ids and header": "TID,Items\n" + lines(start=lambda place: f"{place},"),
    "counts": lines(start=lambda place: f"{len(BASKETS[place])},"),
    "padded": PADDED.to_csv(index=False, header=False),
    "padded with NA": PADDED.to_csv(index=False, header=False, na_rep="NA"),
    "numbered header": PADDED.add_prefix("Item ").to_csv(index=False),
    "title and numbered header": "Sales of March\n\n" + PADDED.add_prefix("Item ").to_csv(index=False),
    "pandas' header": PADDED.to_csv(index=False),
    "pandas' header and index": PADDED.to_csv(),
    "quoted lines": pd.DataFrame({"Transaction": map(",".join, BASKETS)}).to_csv(index=False),
    "printed lists": pd.DataFrame({"basket": range(40), "products": BASKETS}).to_csv(index=False),
    "lists": pd.DataFrame({"TID": range(40), "Items": map(",".join, BASKETS)}).to_csv(index=False),
    "chinese lists": pd.DataFrame({"编号": range(40), "商品": map("、".join, BASKETS)}).to_csv(index=False),
    "pairs": pd.DataFrame(PAIRS, columns=["order_id", "product"]).to_csv(index=False),
    "pairs of other names": pd.DataFrame(PAIRS, columns=["a", "b"]).to_csv(index=False),
    "pairs, item first": pd.DataFrame(PAIRS, columns=["a", "b"])[["b", "a"]].to_csv(index=False),
    "pairs of other names with amounts": pd.DataFrame(PAIRS, columns=["Beleg", "Artikel"])
    .assign(Menge=np.arange(len(PAIRS)) % 3 + 1)
    .to_csv(index=False),
    "pairs without header": pd.DataFrame(PAIRS).to_csv(index=False, header=False),
    "pairs among columns": pd.DataFrame(PAIRS, columns=["订单号", "商品名称"])
    .assign(数量=1, 单价=2.5)
    .to_csv(index=False),
    "matrix": MATRIX.astype(int).to_csv(index=False),
    "matrix with ids": MATRIX.astype(int).rename_axis("TID").to_csv(),
    "matrix of floats with an index": MATRIX.astype(float).to_csv(),
    "matrix of truths": MATRIX.to_csv(index=False),
    "matrix of marks": MATRIX.replace({True: "t", False: None}).to_csv(index=False),
    "matrix of quantities": (MATRIX * np.arange(1, 8)).to_csv(index=False),
}


def read(source, known=(), reading=None, **mining):
    return read_baskets(source, reading or Reading(), Mining(**mining), known=KnownItems(known))


def sets(data):
    return [set(basket) for basket in split_items(data.frame["items"]).tolist()]


def saved(folder, text):
    (folder / "baskets.csv").write_bytes(text.encode())
    return folder / "baskets.csv"


@pytest.mark.parametrize("known", [(), NAMES], ids=["training", "prediction"])
@pytest.mark.parametrize("form", TEXTS)
def test_every_form_of_text_gives_the_same_baskets(form, known, tmp_path):
    assert sets(read(saved(tmp_path, TEXTS[form]), known)) == list(map(set, BASKETS))


def test_workbooks_and_frames_give_the_same_baskets(tmp_path):
    pairs = pd.DataFrame(PAIRS, columns=["Invoice", "Description"])
    as_text = {"engine": "xlsxwriter", "engine_kwargs": {"options": {"strings_to_formulas": False}}}
    with pd.ExcelWriter(tmp_path / "lines.xlsx", **as_text) as book:
        pd.DataFrame({"Sales of March": ["Till 4"]}).to_excel(book, sheet_name="Cover", index=False)
        PADDED.to_excel(book, header=False, index=False)
    pairs.to_excel(tmp_path / "pairs.xlsx", index=False, **as_text)
    pairs.to_parquet(tmp_path / "pairs.parquet")
    lists = pd.DataFrame({"bought": BASKETS})
    lists.to_parquet(tmp_path / "lists.parquet")
    lists.to_json(tmp_path / "lists.jsonl", orient="records", lines=True)
    (tmp_path / "arrays.json").write_text(json.dumps(BASKETS))
    (tmp_path / "arrays.jsonl").write_text("\n".join(map(json.dumps, BASKETS)))
    (tmp_path / "gbk.csv").write_bytes(TEXTS["pairs among columns"].encode("gbk"))
    (tmp_path / "utf16.txt").write_bytes(TEXTS["tabs"].encode("utf-16"))
    for source in [*tmp_path.iterdir(), PADDED, pairs, MATRIX, lists]:
        assert sets(read(source)) == list(map(set, BASKETS)), source


@pytest.mark.parametrize("file", FILES)
def test_real_files_are_read_as_lines(file):
    path = shared_path(f"baskets/{file}")
    assert read(path).frame["items"].tolist() == list(map("\t".join, basket_lines(path)))


@pytest.mark.parametrize(
    ("table", "item", "measured"),
    [
        ("vote", "crime=y", 0),
        ("play_tennis", "outlook=sunny", 0),
        ("watermelon_3.0", "色泽=青绿", 2),
        ("iris", "species=setosa", 4),
        ("credit_g", "installment_commitment=4", 3),
    ],
)
def test_a_table_gives_an_item_for_each_category_and_keeps_its_measurements(table, item, measured):
    data = read(shared_path(f"tables/{table}.csv"))
    assert item in sets(data)[0]
    assert sum(column.role == "feature" for column in data.columns) == 1 + measured


def test_baskets_are_found_by_the_bytes_of_a_file_and_its_encoding_is_said(tmp_path):
    with (tmp_path / "download").open("wb") as file:
        pd.DataFrame([["tea", "jam"], ["jam", None], ["egg", "tea"]]).to_excel(
            file, header=False, index=False
        )
    assert sets(read(tmp_path / "download")) == [{"tea", "jam"}, {"jam"}, {"egg", "tea"}]
    (tmp_path / "gbk.txt").write_bytes(lines().encode("gbk"))
    assert "read as GBK" in read(tmp_path / "gbk.txt").notes[0]


def test_what_is_left_out_is_counted(tmp_path):
    data = read(saved(tmp_path, 'tea,jam,tea\n\n"ham, smoked",NA\ntea\n12" pizza,tea,egg\n'))
    assert sets(data) == [{"tea", "jam"}, {"ham, smoked"}, {"tea"}, {'12" pizza', "tea", "egg"}]
    assert all(count in " ".join(data.notes) for count in ("1 repeat", "1 line", "1 cell"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("whole milk\n", [{"whole milk"}]),
        ("tea jam", [{"tea", "jam"}]),
        ("tea,jam\n\nnew,egg\n", [{"tea", "jam"}, set(), {"new", "egg"}]),
        ("new,tea\negg,jam\n", [{"new", "tea"}, {"egg", "jam"}]),
        ("items\ntea\n", [{"tea"}]),
        ("order,item\n1,whole milk\n2,tea\n", [{"whole milk"}, {"tea"}]),
        ("tea,jam\n0,1\n", [{"jam"}]),
    ],
)
def test_a_few_new_baskets_are_read_by_the_items_that_were_learned(text, expected, tmp_path):
    assert sets(read(saved(tmp_path, text), NAMES)) == expected


@pytest.mark.parametrize("known", [(), list("1234567")], ids=["training", "prediction"])
def test_a_matrix_whose_items_are_numbers_keeps_its_header(known, tmp_path):
    text = MATRIX.astype(int).set_axis(range(1, 8), axis=1).to_csv(index=False)
    expected = [{str(NAMES.index(item) + 1) for item in basket} for basket in BASKETS]
    assert sets(read(saved(tmp_path, text), known)) == expected


def test_a_new_table_with_no_known_column_is_refused():
    with pytest.raises(InputError, match="gives an item that the model knows"):
        read(shared_path("tables/iris.csv"), NAMES)


def test_settings_override_each_guess(tmp_path):
    path = saved(tmp_path, "shop,who,what\nA,ann,tea\nA,bob,jam\nB,ann,egg\n")
    assert sets(read(path, order="who", item="what")) == [{"tea", "egg"}, {"jam"}]
    assert sets(read(path, form="categories"))[0] == {"shop=A", "who=ann", "what=tea"}
    assert sets(read(path, form="lines", reading=Reading(header=True)))[0] == {"A", "ann", "tea"}
    with pytest.raises(InputError, match="Did you mean 'who'"):
        read(path, order="whom")
    with pytest.raises(InputError, match=r"rules\.order and rules\.item"):
        read(path, form="pairs")
    with pytest.raises(InputError, match="'shop' holds values other than 0 and 1"):
        read(path, form="matrix")


def test_a_quoted_line_end_stays_within_its_item(tmp_path):
    data = read(saved(tmp_path, 'tea,"jam,\nred",egg\ntea\njam,#N/A\n'))
    assert sets(data) == [{"tea", "jam,\nred", "egg"}, {"tea"}, {"jam"}]
    with pytest.raises(InputError, match="quote opens on line 2"):
        read(saved(tmp_path, 'tea\ntea,"jam\negg,tea,ham\n'))


@pytest.mark.parametrize("known", [(), ["tea", '12" pizza, hot', "jam"]], ids=["training", "prediction"])
def test_a_list_in_a_cell_keeps_each_item_whole(known):
    baskets = [["tea", '12" pizza, hot'], [], ["jam"]]
    assert sets(read(pd.DataFrame({"bought": baskets}), known)) == list(map(set, baskets))


@pytest.mark.parametrize("more", ["", ",2.50,drinks"], ids=["four columns", "six columns"])
@pytest.mark.parametrize("known", [(), NAMES], ids=["training", "prediction"])
def test_a_sales_log_without_a_header_gives_its_orders(known, more, tmp_path):
    log = "".join(
        f"2024-05-{order // 8 - 124:02},09:{order % 60:02}:00,{order},{item}{more}\n" for order, item in PAIRS
    )
    assert sets(read(saved(tmp_path, log), known)) == list(map(set, BASKETS))


def test_returns_are_named_and_left_out():
    data = read(shared_path("faults/one_return.csv"))
    assert sets(data)[4:6] == [{"ham"}, {"jam", "ham"}]
    assert "1 cell with a negative quantity, in 'tea'" in data.notes[-1]
    data = read(
        pd.DataFrame({"order": [1, 1, 2, 2], "item": ["tea", "jam", "tea", "egg"], "Qty": [2, -1, 1, 3]})
    )
    assert sets(data) == [{"tea"}, {"tea", "egg"}]
    assert "1 cell with a negative quantity, in 'Qty'" in data.notes[-1]

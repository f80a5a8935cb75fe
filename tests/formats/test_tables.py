import numpy as np
import pytest

from gmmhw.errors import InputError
from gmmhw.formats.tables import read_table

VALUES = [[3.6, 79], [1.8, 54], [3.333, 74], [2.25, -62], [4.5, 85]]
NAMES = ("duration", "waiting")


def text(pattern="{x},{y}\n", *, comma=False):
    cells = [(str(x).replace(".", "," if comma else "."), y) for x, y in VALUES]
    return "".join(pattern.format(i=i, x=x, y=y) for i, (x, y) in enumerate(cells))


@pytest.fixture
def read(tmp_path):
    def read(content, *args, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, *args, **options)

    return read


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("duration,waiting\n" + text(), NAMES),
        (text(), None),
        ("\ufeff" + text("{x},{y}\r\n"), None),
        ("duration\twaiting\r" + text("{x}\t{y}\r"), NAMES),
        ("duration;waiting\n" + text("{x};{y}\n", comma=True), NAMES),
        (text("{x};{y};\n", comma=True), None),
        ('"duration","waiting"\n' + text('"{x}","{y}"\n', comma=True), NAMES),
        ("\n duration , waiting \n\n" + text(" {x} , {y} \n,\n"), NAMES),
        ("Old Faithful, 1990,\n\nduration,waiting,\n" + text("{x},{y},\n"), NAMES),
        ("Old Faithful\n" + text(), None),
        ("sep=;\nduration;waiting\n" + text("{x};{y}\n"), NAMES),
        (",duration,waiting\n" + text("{i}0,{x},{y}\n"), NAMES),
        ("id,duration,waiting\n" + text("{i},{x},{y}\n"), NAMES),
        ('"duration" "waiting"\n' + text('"{i}" {x} {y}\n'), NAMES),
        ("# duration waiting\n" + text("  {x}   {y}\n"), NAMES),
        ("duration,kind,waiting\n" + text('{x},"long; a, b",{y}\n'), NAMES),
        (text("{x},{y},long\n"), None),
        ("Sample ID,duration,waiting\n" + text("7{i}3,{x},{y}\n"), NAMES),
        ("duration,waiting,userId\n" + text("{x},{y},41\n"), NAMES),
        ("0,1\n" + text(), ("0", "1")),
        (",0,1\n" + text("{i},{x},{y}\n"), ("0", "1")),
    ],
)
def test_saved_forms_give_the_clean_table(read, content, names):
    table = read(content)
    assert (table.values.tolist(), table.names) == (VALUES, names)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column of plain numbers"),
        ("a,b\n", "no column of plain numbers"),
        ("a,b\n" + text() + "\n1,\n", "line 8, column 'b': the value is missing"),
        ("a,b\nNA,NA\n" + text(), "line 2, column 'a': 'NA'"),
        (text() + "1,inf\n", "line 6, column 2: 'inf'"),
        ("3.6x,79\n" + text(), "line 1, column 1: '3.6x'"),
        ("a,b\n3.6x,79\n" + text(), "line 2, column 'a'"),
        ("a,b\n1,2x\n3,4x\n" + text(), "line 2, column 'b'"),
        ("k,a,b\nx,,\n" + text("x,{x},{y}\n"), "line 2, column 'a': the value is missing"),
        ("a,b\n" + text("{x},${y}\n"), r"line 2, column 'b': '\$79'"),
        ("a,b\n" + text() + "1,2,3\n", "line 7 has 3 columns in place of 2"),
        ("a,b\n" + text() + "1\n", "line 7 has 1 columns"),
        ("a,b\n" + text(comma=True), "line 1 names 2 columns, and the rows below have 3"),
        ("a\n" + text("{x}\n", comma=True), "line 1 names one column"),
        ("a;b\n1.234;5\n12.000;6\n", "line 2: '1.234' may hold decimals or thousands"),
        ('a,b\n"1,234",5\n', "may hold decimals or thousands"),
        ("a;b\n1,5;2,5\n1.234;6\n", "line 3, column 'a': '1.234' .* decimal comma"),
        (text() + "15.483,230\n", "line 6 looks like a row of totals"),
        (text("x,{x},{y}\n") + "Average,3.1,46\n", "line 6 looks like a row of totals"),
        ('a,b\n1,2\n3,"4\n', "line 3"),
        (text().encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, content, message):
    with pytest.raises(InputError, match=f"data.csv: .*{message}"):
        read(content)


def test_what_is_left_out_is_said(read, caplog):
    read("Title\nid,x,kind\n" + text("{i},{x},long\n"))
    for note in ("after line 1", "'id', which counts the rows", "'kind', which holds text"):
        assert note in caplog.text


def test_columns_by_name_position_and_fitted_names(read):
    content = "id,waiting,duration\n" + text("{i},{y},{x}\n")
    assert read(content, ["duration", "2"]).values.tolist() == VALUES
    assert read(content, fitted_names=NAMES).values.tolist() == VALUES
    assert read(text(), fitted_names=NAMES).values.tolist() == VALUES
    assert read(content, ["id"]).values.ravel().tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(InputError, match="no column 'depth'; its columns are 'id', 'waiting'"):
        read(content, fitted_names=["depth"])


@pytest.mark.parametrize(
    "names",
    [
        ["2020"],
        ["1", "2"],
        ["1990", "2020"],
        ["2021", "2020", "2019"],
        ["0.5", "1", "1.5"],
        ["412.5", "443.1", "490"],
        ["0", "0.1", "0.25", "0.5", "1", "2", "5", "10"],
    ],
)
@pytest.mark.parametrize("form", ["{}", "A title\n{}", "A title\nlabel,{}", "label,{}"])
def test_a_header_of_numbers_is_never_read_as_data(read, names, form):
    values = np.random.default_rng(0).normal(size=(40, len(names))).round(2)
    label = "x," * ("label" in form)
    content = form.format(",".join(names)) + "\n"
    content += "".join(label + ",".join(map(str, row)) + "\n" for row in values)
    with pytest.raises(InputError, match=r"line [12] could be .* pass --header or --no-header"):
        read(content)
    table = read(content, header=True)
    assert (table.values.tolist(), table.names) == (values.tolist(), tuple(names))
    assert len(read(content, header=False).values) == 41


@pytest.mark.parametrize("width", [1, 2, 3, 8])
def test_ordinary_first_rows_are_not_taken_for_names(read, width):
    rng = np.random.default_rng(width)
    for _ in range(10):
        for values in (
            rng.normal(size=(60, width)).round(3),
            rng.integers(1, 6, (200, width)),
            np.sort(rng.integers(1900, 2020, (60, width)), axis=None).reshape(60, -1),
        ):
            content = "".join(",".join(map(str, row)) + "\n" for row in values)
            assert len(read(content, decimal=".").values) == len(values)


def test_letter_case_matters_only_between_twins(read):
    assert (
        read("WAITING,Duration\n" + text("{y},{x}\n"), fitted_names=NAMES).values.tolist() == VALUES
    )
    twins = "ab,AB\n" + text()
    assert read(twins, ["ab", "AB"]).values.tolist() == VALUES
    with pytest.raises(InputError, match="2 columns are named 'Ab'"):
        read(twins, ["Ab"])


def test_the_decimal_mark_can_be_given(read):
    assert read("1,234;5\n", decimal=",").values.tolist() == [[1.234, 5]]


def test_long_files_are_exact_and_checked_to_the_end(read):
    values = np.random.default_rng(0).normal(size=(3000, 100))
    content = "".join(",".join(map(repr, row)) + "\n" for row in values.tolist())
    np.testing.assert_array_equal(read(content).values, values)
    with pytest.raises(InputError, match="line 3001, column 100: 'x'"):
        read(content + "0," * 99 + "x\n")


def test_arrays_are_mapped_and_keep_their_type(tmp_path):
    path, values = tmp_path / "data.npy", np.arange(12, dtype=np.uint8).reshape(4, 3)
    np.save(path, values)
    mapped = read_table(path).values
    assert isinstance(mapped, np.memmap)
    assert mapped.dtype == np.uint8
    np.testing.assert_array_equal(read_table(path, ["3", "1"]).values, values[:, [2, 0]])
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="not a whole"):
        read_table(path)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}], dtype=object), "not a whole .npy file of numbers"),
        (np.zeros((2, 2, 2)), "shape"),
        (np.zeros((0, 2)), "data.npy"),
        (np.array([[1, 2], [3, np.nan]]), "row 2, column 2 is nan"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, array, message):
    np.save(tmp_path / "data.npy", array)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "data.npy")


def test_kaldi_utterances_are_joined():
    table = read_table("ark:printf 'a [ 1 2 ]\\nb [ ]\\nc [ 3 4 ]\\n' |", ["2"])
    assert table.values.tolist() == [[2], [4]]


def test_random_text_gives_a_finite_table_or_an_error(read):
    rng = np.random.default_rng(0)
    pieces = ["1", "0", "2.5", "3,5", "a", "NA", "# ", "#", '"', " ", "\t", "\0", *",,,;;\n\n\n\r"]
    tables = 0
    for _ in range(500):
        try:
            table = read("".join(rng.choice(pieces, rng.integers(1, 14))))
        except InputError:
            continue
        assert np.isfinite(table.values).all()
        assert table.names is None or len(set(table.names)) == table.values.shape[1]
        tables += 1
    assert tables > 15

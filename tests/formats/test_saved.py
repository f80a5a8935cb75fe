import io
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gmmhw.errors import InputError
from gmmhw.formats.saved import read_model

VERSION_1 = {
    "format_version": 1,
    "weights": [0.25, 0.75],
    "means": [[1.0], [2.0]],
    "covariances": [[3.0], [4.0]],
    "feature_names": ["height"],
}


def stored(**changes):
    buffer = io.BytesIO()
    np.savez(buffer, **{k: v for k, v in (VERSION_1 | changes).items() if v is not None})
    return buffer.getvalue()


def read(content, folder):
    (folder / "model.npz").write_bytes(content)
    return read_model(folder / "model.npz")


def test_version_1_opens_whole(tmp_path):
    saved = read(stored(), tmp_path)
    found = saved.model.weights, saved.model.means, saved.model.variances
    assert [a.tolist() for a in found] == [
        VERSION_1[k] for k in ("weights", "means", "covariances")
    ]
    assert saved.names == ("height",)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 2}, "version 2"),
        ({"means": None}, "it has no means"),
        ({"covariances": [[3.0], [0.0]]}, "component 1"),
        ({"weights": np.array([{}, {}])}, "damaged"),
        ({"feature_names": ["a", "b"]}, "column names"),
    ],
)
def test_faults_are_named(changes, message, tmp_path):
    with pytest.raises(InputError, match=f"model.npz.*{message}"):
        read(stored(**changes), tmp_path)


def test_a_header_that_claims_a_huge_size_is_refused(tmp_path):
    header, buffer = io.BytesIO(), io.BytesIO(stored(means=None))
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**3)}
    )
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr("means.npy", header.getvalue())
    with pytest.raises(InputError, match="damaged"):
        read(buffer.getvalue(), tmp_path)


@given(st.integers(0, len(stored()) - 1), st.integers(1, 255))
def test_a_damaged_byte_is_refused_or_harmless(tmp_path_factory, place, change):
    content = bytearray(stored())
    content[place] ^= change
    try:
        saved = read(content, tmp_path_factory.getbasetemp())
    except InputError:
        return
    assert saved.model.variances.tolist() == VERSION_1["covariances"]

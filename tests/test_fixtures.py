"""Model files that earlier code wrote must open, and give what they gave then."""

import json
from pathlib import Path

import numpy as np
import pytest

import sapwood as sw

FILES = sorted((Path(__file__).parent / "fixtures/models").glob("*.sapwood"))


def same(found, kept, tolerance):
    if isinstance(found, dict):
        assert list(found) == list(kept)
        found, kept = tuple(found.values()), kept.values()
    if isinstance(found, tuple):
        for parts in zip(found, kept, strict=True):
            same(*parts, tolerance)
    elif found.dtype.kind == "f":
        np.testing.assert_allclose(found, kept, rtol=tolerance, atol=tolerance)
    else:
        assert (found.astype(str) if found.dtype.kind == "M" else found).tolist() == kept


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_kept_model_gives_what_it_gave(path, tmp_path):
    kept = json.loads(path.with_suffix(".json").read_text())
    rows = kept["rows"]
    if "sold" in rows:
        rows["sold"] = np.array(rows["sold"], "M8[D]")
    # Networks work in 32 bits, whose last ones differ between processors.
    has_networks = kept["type"].startswith(("Auto", "Retriever"))
    sw.load(path).save(tmp_path / "again.sapwood")
    for model in (sw.load(path), sw.load(tmp_path / "again.sapwood")):
        assert kept["type"].endswith(type(model).__name__.removeprefix("Auto"))
        for method, result in kept["results"].items():
            same(getattr(model, method)(rows), result, 1e-4 if has_networks else 1e-14)


def test_no_file_has_lost_its_results():
    assert FILES
    assert {path.stem for path in FILES} == {path.stem for path in FILES[0].parent.glob("*.json")}

import io
import json
import pickle
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ensembles import InputError, Predictor, RandomForest, train

ROWS = [{"x": float(index), "colour": "rgb"[index % 3], "y": "ab"[index > 9]} for index in range(20)]


@pytest.fixture(scope="module")
def saved():
    return train(ROWS, target="y", learner=RandomForest(n_estimators=2)).to_bytes()


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_one_seed_gives_one_file(saved):
    assert train(ROWS, target="y", learner=RandomForest(n_estimators=2), threads=1).to_bytes() == saved
    assert Predictor.from_bytes(saved).to_bytes() == saved


def test_a_future_format_is_named(saved):
    files = members(saved)
    files["manifest.json"] = json.dumps(json.loads(files["manifest.json"]) | {"version": 99})
    with pytest.raises(InputError, match="version 99"):
        Predictor.from_bytes(zipped(files))


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:-30],
        lambda content: content.replace(b"colour", b"cOlour"),
        lambda content: pickle.dumps({"a": 1}),
        lambda content: zipped(members(content) | {"0.npy": npy(np.array([{}], object))}),
        lambda content: zipped(members(content) | {"0.npy": bytes(10**7)}, zipfile.ZIP_DEFLATED),
        lambda content: zipped({"manifest.json": "[" * 100_000}),
    ],
)
def test_a_damaged_file_is_refused(saved, damage):
    with pytest.raises(InputError, match="not a whole Comitia model"):
        Predictor.from_bytes(damage(saved))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.data())
def test_a_file_with_any_one_byte_changed_is_refused_or_answers(saved, data):
    files = members(saved)
    name = data.draw(st.sampled_from(sorted(files)))
    content = bytearray(files[name])
    content[-data.draw(st.integers(1, len(content)))] = data.draw(st.integers(0, 255))
    with suppress(InputError):
        assert (
            len(Predictor.from_bytes(zipped(files | {name: bytes(content)})).predict(ROWS).predictions) == 20
        )

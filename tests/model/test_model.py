import os
import pickle
import stat

import numpy as np
import pytest
from enumeration import every_depth, flatten_parameters, make_random_bits, make_random_model
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import dbmlib


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def test_model_stores_float32_copies():
    weights, biases = [np.ones((2, 3), np.float32)], [np.zeros(2, np.float32), [1, 2, 3]]
    model = dbmlib.DBM(weights, biases)
    weights[0][:] = biases[0][:] = 7
    assert flatten_parameters(model).tolist() == [1] * 6 + [0, 0, 1, 2, 3]
    assert {array.dtype for array in model.weights + model.biases} == {np.dtype(np.float32)}
    assert model.units == (2, 3)


@every_depth
@pytest.mark.parametrize("strategy", ["MF-1", "MFRec-1"])
def test_trained_model_round_trips_through_file(units, strategy, path):
    x = make_random_bits(5, units[0])
    model = dbmlib.train(make_random_model(units), x, strategy, epochs=2, backend="numpy").model
    model.save(path)
    loaded = dbmlib.load(str(path))
    assert np.array_equal(flatten_parameters(loaded), flatten_parameters(model))
    assert loaded.settings == model.settings
    if strategy == "MF-1":
        assert loaded.recognition is None
    else:
        assert np.array_equal(
            flatten_parameters(loaded.recognition), flatten_parameters(model.recognition)
        )


def test_ten_or_more_layers_and_transposed_arrays_keep_their_order(path):
    model = make_random_model((2,) * 12)
    model.weights[0] = model.weights[0].T
    model.save(path)
    assert np.array_equal(flatten_parameters(dbmlib.load(path)), flatten_parameters(model))


def test_the_file_is_plain_safetensors_with_the_documented_names(path):
    model = make_random_model((3, 4, 2), recognition=True)
    model.save(path)
    tensors = load_file(path)
    assert set(tensors) == {"W1", "W2", "b0", "b1", "b2", "R1", "R2", "r1", "r2"}
    assert np.array_equal(tensors["W2"], model.weights[1])
    assert np.array_equal(tensors["r1"], model.recognition.biases[0])
    with safe_open(path, "np") as file:
        assert file.metadata()["format_version"] == "1"


def test_a_file_from_another_program_loads(path):
    save_file({"W1": np.ones((2, 1)), "b0": np.zeros(2), "b1": np.full(1, 3.0)}, path)
    assert flatten_parameters(dbmlib.load(path)).tolist() == [1, 1, 0, 0, 3]


def test_save_creates_directories_respects_umask_and_leaves_one_file(tmp_path):
    path, old_umask = tmp_path / "new" / "model", os.umask(0o027)
    try:
        for seed in (0, 1):
            make_random_model((3, 2), seed=seed).save(path)
    finally:
        os.umask(old_umask)
    assert list(path.parent.iterdir()) == [path]
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert np.array_equal(
        flatten_parameters(dbmlib.load(path)), flatten_parameters(make_random_model((3, 2), seed=1))
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"b1": None}, "lacks the tensor 'b1'"),
        ({"W1": None, "W2": None}, "lacks the tensor 'W1'"),
        ({"r2": None}, "lacks the tensor 'r2'"),
        ({"R1": None}, "unexpected tensors"),
        ({"W2": np.ones((2, 4))}, r"weights\[1\] has shape \(2, 4\)"),
        ({"R2": np.ones((2, 4))}, "recognition has shapes"),
        ({"b0": np.full(3, np.nan)}, "NaN"),
    ],
)
def test_load_rejects_incomplete_or_invalid_model(change, message, path):
    make_random_model((3, 4, 2), recognition=True).save(path)
    tensors = load_file(path) | change
    save_file({name: tensor for name, tensor in tensors.items() if tensor is not None}, path)
    with pytest.raises(ValueError, match=f"{path.name}.*{message}"):
        dbmlib.load(path)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: content[:-1],
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: pickle.dumps({"W1": [[1.0]]}),
    ],
    ids=["empty", "truncated", "one bit flipped", "a pickle"],
)
def test_error_names_the_corrupt_file(corrupt, path):
    make_random_model((3, 2)).save(path)
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(ValueError, match=f"{path.name} is damaged"):
        dbmlib.load(path)


def test_newer_format_error_suggests_upgrade(path):
    save_file({"unknown": np.ones(1)}, path, {"format_version": "10"})
    with pytest.raises(ValueError, match=r"version 10, newer.*upgrade"):
        dbmlib.load(path)


def test_load_rejects_missing_file_and_directory(path):
    with pytest.raises(FileNotFoundError, match=path.name):
        dbmlib.load(path)
    with pytest.raises(ValueError, match=r"is a (folder|directory)"):
        dbmlib.load(path.parent)

"""NORB's foveation, split and standardisation, on a few synthetic pairs."""

import dataclasses
import gzip
import hashlib
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dbmlib.datasets import load_dataset, norb, sources, unfoveate
from dbmlib.datasets.foveate import foveate
from dbmlib.datasets.sources import SOURCES, Source
from dbmlib.datasets.toys import TRAINING_TOYS
from dbmlib.workflow.experiments import shifts

PAIRS = np.random.default_rng(0).integers(256, size=(170, 2, 96, 96), dtype=np.uint8)
# used as labels, to identify the pair that each row came from
PAIR_INDICES = np.arange(170, dtype="<i4")


def encode_norb(array):
    magic = 0x1E3D4C55 if array.dtype == np.uint8 else 0x1E3D4C54
    header = (magic, array.ndim, *array.shape, *[1] * (3 - array.ndim))
    return struct.pack(f"<{len(header)}i", *header) + array.tobytes()


def write_source(directory, name, array):
    content = encode_norb(array)
    (directory / "norb" / name).write_bytes(content)
    return Source("norb", name, hashlib.sha256(content).hexdigest(), len(content))


@pytest.fixture(autouse=True)
def install_norb_file(monkeypatch, tmp_path):
    monkeypatch.setattr(sources, "MIRRORS", {})
    monkeypatch.setenv("DBMLIB_DATA", str(tmp_path))
    monkeypatch.setattr(norb, "VALIDATION_CASES", 20)
    (tmp_path / "norb").mkdir()

    def install(part, array):
        monkeypatch.setitem(SOURCES["norb"], part, write_source(tmp_path, part, array))

    for origin, rows in (("train", slice(100)), ("test", slice(100, None))):
        install(f"{origin}_images", PAIRS[rows])
        install(f"{origin}_labels", PAIR_INDICES[rows])
    return install


def test_each_pixel_becomes_the_mean_of_its_block():
    expected = PAIRS[:2].astype(float)
    for side, margin in ((8, 0), (4, 8), (2, 12), (2, 14), (1, 16)):
        inside = np.s_[:, :, margin : 96 - margin, margin : 96 - margin]
        blocks_per_side = (96 - 2 * margin) // side
        means = (
            PAIRS[:2][inside]
            .reshape(2, 2, blocks_per_side, side, blocks_per_side, side)
            .mean(axis=(3, 5))
        )
        expected[inside] = means.repeat(side, axis=2).repeat(side, axis=3)
    assert_allclose(unfoveate(foveate(PAIRS[:2])), expected)


def test_foveate_inverts_unfoveate():
    x = np.arange(8976.0)[None]
    assert_array_equal(foveate(unfoveate(x)), x)
    assert_array_equal(unfoveate(x)[0, 1, 16:80, 16:80].ravel(), 4488 + np.arange(4096))


@pytest.mark.parametrize("function", [foveate, unfoveate])
def test_wrong_shape_is_rejected(function):
    with pytest.raises(ValueError, match=r"must have shape .* not \(3, 18432\)"):
        function(np.zeros((3, 18432)))


def test_raw_pixels_keep_their_labels_through_the_split():
    data = load_dataset("norb", raw=True)
    for split in (data.train, data.valid, data.test):
        assert_allclose(split.x, PAIRS[split.y].reshape(-1, 18432) / 255, rtol=1e-6)
        assert split.x.dtype == np.float32 and split.y.dtype == np.int64
        assert split.bits is None and split.bits_y is None
    assert sorted([*data.train.y, *data.valid.y]) == list(range(100))
    assert len(data.valid.y) == 20 and data.valid.y.min() < 80
    assert_array_equal(data.test.y, PAIR_INDICES[100:])


def test_every_split_is_standardised_by_the_training_split_alone():
    data, raw = load_dataset("norb"), load_dataset("norb", raw=True)
    training = foveate(PAIRS[data.train.y]).astype(float)
    for name in ("train", "valid", "test"):
        split = getattr(data, name)
        expected = (foveate(PAIRS[split.y]) - training.mean(axis=0)) / training.std(axis=0)
        assert_allclose(split.x, expected, atol=1e-5)
        assert split.x.dtype == np.float32 and split.x.flags.c_contiguous
        assert_array_equal(split.y, getattr(raw, name).y)


@pytest.mark.parametrize("part", ["train_images", "test_images"])
def test_jpeg_copy_is_accepted_with_a_note(install_norb_file, part):
    original, published = load_dataset("norb"), SOURCES["norb"][part]
    install_norb_file(part, (PAIRS[:100] if part == "train_images" else PAIRS[100:]) // 2)
    lossy_sha256 = SOURCES["norb"][part].sha256
    SOURCES["norb"][part] = dataclasses.replace(published, lossy_sha256=lossy_sha256)
    copy = load_dataset("norb")
    assert original.notes == ()
    assert len(copy.notes) == 1 and "JPEG" in copy.notes[0]
    assert copy.checksum != original.checksum


@pytest.fixture
def toys(tmp_path, monkeypatch):
    info = np.full((100, 4), -1, "<i4")
    info[:, 0] = np.random.default_rng(1).choice(TRAINING_TOYS, 100)
    monkeypatch.setattr(sources, "NORB_TOYS", write_source(tmp_path, "toys", info))
    return info[:, 0]


@pytest.mark.parametrize("raw", [False, True])
def test_held_out_toys_are_the_whole_validation_split(toys, raw):
    data = load_dataset("norb", raw=raw, valid_toys=[8, 9])
    assert sorted(data.valid.y) == list(np.flatnonzero(toys >= 8))
    assert sorted(data.train.y) == list(np.flatnonzero(toys < 8))
    if raw:
        assert_allclose(data.valid.x, PAIRS[data.valid.y].reshape(-1, 18432) / 255, rtol=1e-6)
    else:
        assert_allclose(data.train.x.mean(axis=0), 0, atol=1e-5)


@pytest.mark.parametrize("valid_toys", [[5], 0, "68", TRAINING_TOYS])
def test_valid_toys_must_be_a_proper_subset_of_the_training_toys(valid_toys):
    with pytest.raises(
        ValueError, match=r"valid_toys must be a proper subset of \(4, 6, 7, 8, 9\)"
    ):
        load_dataset("norb", valid_toys=valid_toys)


def test_even_lighting_removes_per_image_brightness_and_contrast(install_norb_file):
    install_norb_file("test_images", PAIRS[100:] // 4)
    dim = load_dataset("norb", even_lighting=True).test.x
    gain = np.random.default_rng(2).integers(1, 4, (70, 2, 1, 1), np.uint8)
    install_norb_file("test_images", PAIRS[100:] // 4 * gain + 20 * gain)
    assert_allclose(load_dataset("norb", even_lighting=True).test.x, dim, atol=1e-3)
    assert abs(load_dataset("norb").test.x - dim).mean() > 0.3


def test_one_scale_preserves_the_ratios_of_standard_deviations():
    data = load_dataset("norb", one_scale=True)
    centred = foveate(PAIRS[data.train.y]) - foveate(PAIRS[data.train.y]).mean(axis=0)
    assert_allclose(data.train.x, centred / centred.std(), atol=1e-4)


def test_file_is_accepted_by_the_checksum_of_its_published_gz(tmp_path):
    packed = gzip.compress(encode_norb(PAIR_INDICES[:100]))
    (tmp_path / "norb" / "train_labels").write_bytes(packed)
    SOURCES["norb"]["train_labels"] = unknown = Source("norb", "train_labels", "0" * 64, 10**6)
    with pytest.raises(ValueError, match="wrong file"):
        load_dataset("norb")
    served = hashlib.sha256(packed).hexdigest()
    SOURCES["norb"]["train_labels"] = dataclasses.replace(unknown, served_sha256=served)
    assert len(load_dataset("norb").train.y) == 80


@pytest.mark.parametrize("even", [False, True])
@pytest.mark.parametrize("one_scale", [False, True])
def test_shifted_copy_equals_the_result_of_loading_shifted_files(
    install_norb_file, monkeypatch, even, one_scale
):
    monkeypatch.setattr(shifts, "shift_pairs", lambda pairs, _: np.roll(pairs, 3, axis=-1))
    install_norb_file("test_images", np.roll(PAIRS[:70], 3, axis=-1))
    data = load_dataset("norb", even_lighting=even, one_scale=one_scale)
    pixels = norb.load_pixel_bytes().train
    (copy,) = shifts.generate_copies(pixels.x, data.train.x, even, 1, seed=0)
    in_both_splits = pixels.y < 70
    assert np.allclose(copy[in_both_splits], data.test.x[pixels.y[in_both_splits]], atol=1e-3)


def test_groups_identify_the_toy_of_each_pair(toys):
    data = load_dataset("norb", valid_toys=[8, 9])
    for split in (data.train, data.valid):
        assert_array_equal(np.divmod(split.groups, 10), [split.y, toys[split.y]])
    assert_array_equal(data.test.groups % 10, np.repeat([0, 1, 2, 3, 5], 14))
    assert load_dataset("norb").valid.groups is None

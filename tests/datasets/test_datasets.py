"""Tests of the bundled sample, and of the published data sets if their files are available."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dbmlib.datasets import DATASETS, cache, fetch_dataset, load_dataset, mnist_sample, sources
from dbmlib.datasets.letter_format import read_letters
from dbmlib.datasets.norb_format import read_norb, read_norb_chunks
from dbmlib.datasets.ocr_letters import compute_paper_permutation
from dbmlib.datasets.sources import SOURCES
from dbmlib.datasets.toys import compute_test_groups

DATA_DIRECTORIES = [Path(__file__).resolve().parents[3] / "shared" / "data"]
if os.environ.get("DBMLIB_DATA"):
    DATA_DIRECTORIES.append(cache.data_folder())


@pytest.fixture(autouse=True)
def disable_downloads(monkeypatch, tmp_path):
    monkeypatch.setattr(sources, "MIRRORS", {})
    monkeypatch.setenv("DBMLIB_DATA", str(tmp_path))


@pytest.fixture
def use_published_files(disable_downloads, monkeypatch):
    def use_dataset(name):
        for directory in DATA_DIRECTORIES:
            if all(cache.find_file(source, directory) for source in SOURCES[name].values()):
                monkeypatch.setenv("DBMLIB_DATA", str(directory))
                return cache.fetch_files(SOURCES[name])
        pytest.skip(f"DBMLIB_DATA does not hold {name}")

    return use_dataset


def check_layout(data, sizes):
    for split, size in zip((data.train, data.valid, data.test), sizes, strict=True):
        assert split.x.shape == (size, np.prod(data.image_shape))
        assert split.x.dtype == np.float32 and split.x.flags.c_contiguous
        assert (split.x.min(), split.x.max()) == (0, 1)
        assert split.y.shape == (size,) and split.y.dtype == np.int64
        assert_array_equal(np.unique(split.y), range(len(data.classes)))
    assert data.train.bits is None and data.train.bits_y is None
    for split in (data.valid, data.test):
        assert split.bits.shape == split.x.shape and split.bits.dtype == np.uint8
        assert split.bits.max() == 1
    assert data.credit and data.notes == ()


def check_bits_are_sampled(split):
    assert_array_equal(split.bits_y, split.y)
    for low, high in ((0, 0), (0.2, 0.4), (0.6, 0.8), (1, 1)):
        pixels = (low <= split.x) & (split.x <= high)
        assert split.bits[pixels].mean() == pytest.approx(split.x[pixels].mean(), abs=0.02)


def compute_nearest_neighbour_error(train, test):
    half_norms = (train.x**2).sum(axis=1) / 2
    nearest = [(half_norms - x @ train.x.T).argmin(axis=1) for x in np.array_split(test.x, 50)]
    return 100 * np.mean(train.y[np.concatenate(nearest)] != test.y)


@pytest.mark.parametrize("function", [load_dataset, fetch_dataset])
def test_unknown_name_error_lists_the_data_sets(function):
    with pytest.raises(ValueError, match="'MNIST'.*" + ", ".join(DATASETS)):
        function("MNIST")


def test_sample_needs_no_data_directory(tmp_path):
    check_layout(load_dataset("mnist_sample"), (8000, 1000, 1000))
    assert list(fetch_dataset("mnist_sample")) == ["mnist_sample.npz"]
    assert not any(tmp_path.iterdir())
    assert mnist_sample.PATH.stat().st_size < 2e6


def test_the_sample_is_balanced_shuffled_and_disjoint():
    data = load_dataset("mnist_sample")
    splits = (data.train, data.valid, data.test)
    for split in splits:
        assert_array_equal(np.bincount(split.y), len(split.y) // 10)
        assert len(set(split.y[:100])) == 10
    assert len({case.tobytes() for split in splits for case in split.x}) == 10_000
    assert compute_nearest_neighbour_error(data.train, data.test) < 8


def test_sample_bits_are_sampled_deterministically():
    data, reloaded = load_dataset("mnist_sample"), load_dataset("mnist_sample", raw=True)
    for split, reloaded_split in ((data.valid, reloaded.valid), (data.test, reloaded.test)):
        check_bits_are_sampled(split)
        assert_array_equal(split.bits, reloaded_split.bits)
        assert_array_equal(split.x, reloaded_split.x)


def test_bundled_sample_equals_the_rebuilt_arrays(use_published_files):
    expected = mnist_sample.build_sample_arrays(use_published_files("mnist"))
    with np.load(mnist_sample.PATH) as bundled:
        assert set(bundled) == set(expected)
        for name, array in expected.items():
            assert_array_equal(bundled[name], array, strict=True)


def test_mnist_has_the_published_layout_and_labels(use_published_files):
    use_published_files("mnist")
    data = load_dataset("mnist")
    check_layout(data, (50_000, 10_000, 10_000))
    check_bits_are_sampled(data.valid)
    assert list(data.train.y[:5]) == [5, 0, 4, 1, 9]
    assert list(data.valid.y[:5]) == [3, 8, 6, 9, 6]
    assert list(data.test.y[:5]) == [7, 2, 1, 0, 4]
    for digit in range(10):
        mean_bits = data.test.bits[data.test.bits_y == digit].mean(axis=0)
        mean_intensities = data.test.x[data.test.y == digit].mean(axis=0)
        assert np.abs(mean_bits - mean_intensities).max() < 0.05


def test_the_ocr_split_starts_with_the_papers_rows():
    order = compute_paper_permutation(52_152)
    assert [list(order[start : start + 3]) for start in (0, 32_152, 42_152)] == [
        [8110, 9346, 20302],
        [33766, 40261, 28756],
        [48045, 38908, 42186],
    ]
    assert_array_equal(np.sort(order), range(52_152))


def test_ocr_letters_has_the_papers_split_and_baseline_error(use_published_files):
    bits, labels = read_letters(use_published_files("ocr_letters")["letters"].path)
    data = load_dataset("ocr_letters")
    check_layout(data, (32_152, 10_000, 10_000))
    assert "".join(data.classes[label] for label in labels[:9]) == "ommanding"
    for split, first_row in ((data.train, 8110), (data.valid, 33766), (data.test, 48045)):
        assert_array_equal(split.x[0], bits[first_row])
    for split in (data.valid, data.test):
        assert_array_equal(split.bits, split.x)
        assert_array_equal(split.bits_y, split.y)
    assert compute_nearest_neighbour_error(data.train, data.test) == pytest.approx(18.92)


def test_norbs_published_files_can_be_read(use_published_files):
    files = use_published_files("norb")
    assert_array_equal(np.bincount(read_norb(files["train_labels"].path)), [4860] * 5)
    assert next(read_norb_chunks(files["test_images"].path, chunk_size=3)).shape == (3, 2, 96, 96)


def test_norbs_test_pairs_are_in_the_order_of_their_toys():
    name = "norb/smallnorb-5x01235x9x18x6x2x96x96-testing-info.mat*"
    paths = [path for directory in DATA_DIRECTORIES for path in directory.glob(name)]
    if not paths:
        pytest.skip("DBMLIB_DATA does not hold NORB's testing-info file")
    labels = read_norb(next(paths[0].parent.glob("*-testing-cat.mat*")))
    assert_array_equal(compute_test_groups(), 10 * labels + read_norb(paths[0])[:, 0])


def test_the_download_libraries_are_imported_only_when_needed():
    script = "import sys, dbmlib.datasets; print({'pooch', 'requests'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"

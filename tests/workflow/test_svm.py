import numpy as np
import pytest
from sklearn.svm import SVC

import dbmlib
from dbmlib.workflow.experiments import svm


@pytest.mark.parametrize("max_cases", [10, 1000])
def test_either_way_of_computing_the_kernel_is_scikit_learns_svm(monkeypatch, max_cases):
    monkeypatch.setattr(svm, "MAX_FULL_KERNEL_CASES", max_cases)
    monkeypatch.setattr(svm, "CASE_CHUNK_SIZE", 70)
    data = dbmlib.load_dataset("mnist_sample")
    x, y, unseen = data.train.x[:200], data.train.y[:200], data.valid.x[:100]
    expected = SVC(C=3, gamma=0.05).fit(x, y).predict(unseen)
    np.testing.assert_array_equal(svm.predictions(x, y, unseen, 3, 0.05), expected)

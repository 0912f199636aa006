"""NORB's intervals, bold cells and verdicts take the toy as the sampling unit."""

import numpy as np
import pytest

from dbmlib.support.project import REFERENCE
from dbmlib.workflow.config.records import Records
from dbmlib.workflow.report import claims, display, tables, toys
from dbmlib.workflow.report.page import Report
from dbmlib.workflow.report.statistics import (
    ToyMeans,
    compute_bound_difference,
    compute_error_difference,
    compute_p_value,
)
from dbmlib.workflow.report.variations import build_variations_table

TOY_COUNT, CASES_PER_TOY = 25, 100
BASE = np.full(TOY_COUNT, 5)
ONE_BAD_TOY = BASE + 90 * (np.arange(TOY_COUNT) == 0)
EVERY_TOY_WORSE = BASE + 3 + np.arange(TOY_COUNT) % 2


def summarize(means):
    names = [f"toy {index}" for index in range(TOY_COUNT)]
    return {"names": names, "counts": [CASES_PER_TOY] * TOY_COUNT, "means": list(means)}


def build_errors(error_counts, with_toys=True):
    is_wrong = np.arange(CASES_PER_TOY) < error_counts[:, None]
    by_toy = summarize(is_wrong.mean(axis=1)) if with_toys else None
    return {"wrong": np.flatnonzero(is_wrong), "test_cases": is_wrong.size, "by_toy": by_toy}


def build_record(stage, variant=None, found=None, **others):
    identity = {"stage": stage, "dataset": "norb", "variant": variant, "seed": 0}
    return identity | {"found": found or {}, "settings": {}, "data_notes": [], **others}


def build_classifier(method, error_counts, with_toys=True):
    return build_record("classification", method, build_errors(error_counts, with_toys))


def test_standard_error_equals_that_of_a_bootstrap_over_toys():
    random = np.random.default_rng(0)
    means, counts = random.exponential(size=TOY_COUNT), random.integers(150, 250, TOY_COUNT)
    chosen = random.integers(TOY_COUNT, size=(20_000, TOY_COUNT))
    resampled = np.average(means[chosen], axis=1, weights=counts[chosen])
    assert ToyMeans(means, counts).standard_error == pytest.approx(resampled.std(), rel=0.04)


def test_p_value_is_that_of_a_paired_t_test():
    from scipy.stats import ttest_rel

    first, second = np.random.default_rng(0).integers(20, size=(2, TOY_COUNT))
    p_value = compute_p_value(build_classifier("MF-1", first), build_classifier("DBN", second))
    assert p_value == pytest.approx(ttest_rel(first, second).pvalue)


@pytest.mark.parametrize(
    ("error_counts", "with_toys", "is_significant"),
    [(ONE_BAD_TOY, True, False), (ONE_BAD_TOY, False, True), (EVERY_TOY_WORSE, True, True)],
)
def test_difference_from_one_toy_is_noise(error_counts, with_toys, is_significant):
    best = build_classifier("MFRec-1", BASE, with_toys)
    others = [build_classifier(name, error_counts, with_toys) for name in ("DBN", "SVM", "K-NN")]
    gap = compute_error_difference(others[:1], [best])
    assert 3 < gap.size < 4 and (gap.size > gap.noise) == is_significant
    records = Records([build_record("data"), best, *others])
    assert tables.build_table2(records).ties_with_best.tolist() == [True, *[not is_significant] * 3]
    verdict = claims.build_claims_table(records).set_index("number").verdict[6]
    assert verdict.startswith("holds") == is_significant


def test_bound_difference_from_one_toy_is_noise():
    def build_bounds(means):
        found = {"test_bounds": np.repeat(means, CASES_PER_TOY), "by_toy": summarize(means)}
        found |= {"standard_error": 0.01, "reliable": True}
        return [build_record("likelihood", "MF-1", found)]

    narrow, broad = (
        compute_bound_difference(*map(build_bounds, (m, BASE)))
        for m in (ONE_BAD_TOY, EVERY_TOY_WORSE)
    )
    assert narrow.size < narrow.noise and broad.size > 10 * broad.noise


def test_report_shows_each_toy_and_the_linear_baseline():
    layer = build_record("gaussian_layer", found={"linear_probe": build_errors(EVERY_TOY_WORSE)})
    records = Records([build_record("data"), layer, build_classifier("MF-1", ONE_BAD_TOY)])
    frame = toys.build_table(records)
    np.testing.assert_allclose(frame["MF-1"], ONE_BAD_TOY)
    np.testing.assert_allclose(frame["Linear"], EVERY_TOY_WORSE)
    assert "| toy 0  | 95.0   | 8.0 " in toys.format_table(frame).markdown()
    table = tables.build_table2(records)
    assert table.method.tolist() == ["MF-1"]
    assert "whose error is 8.48% ± 0.21" in display.format_table2(table).caption


def test_variation_of_the_gaussian_layer_is_compared_with_the_main_one():
    main, varied = (
        build_record(
            "gaussian_layer", found={"linear_probe": build_errors(counts)}, variations=name
        )
        for counts, name in ((BASE, {}), (EVERY_TOY_WORSE, {"gaussian_layer": "noisy"}))
    )
    rows = build_variations_table(Records([build_record("data"), main, varied])).set_index(
        "variation"
    )
    assert rows.error_percent.tolist() == pytest.approx([5, 8.48])
    assert rows.error_gap["noisy"] == pytest.approx(3.48) and np.isnan(rows.error_gap[""])


@pytest.mark.parametrize("case_count", [24_300, 5000])
def test_record_without_toys_gets_them_only_for_the_whole_test_set(case_count):
    errors = {"wrong": [2, 4860 + 2, 4860 + 7], "test_cases": case_count}
    (record,) = Records([build_record("classification", "MF-1", errors)]).all
    by_toy = record["found"].get("by_toy", {"names": [], "means": []})
    counts = {
        name: round(972 * mean)
        for name, mean in zip(by_toy["names"], by_toy["means"], strict=True)
        if mean
    }
    assert counts == ({"plane 0": 1, "plane 1": 2} if case_count == 24_300 else {})


def test_errors_by_toy_is_written_only_for_norb(tmp_path):
    committed = Records.load(REFERENCE).all
    for dataset, expected in ("norb", {".csv", ".md", ".tex"}), ("mnist", set()):
        Report(Records(r for r in committed if r["dataset"] == dataset)).write(tmp_path, [])
        assert {path.suffix for path in tmp_path.glob("errors_by_toy.*")} == expected

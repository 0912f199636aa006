"""The tables and verdicts, from synthetic records with known expected results."""

import html

import mistune
import numpy as np
import pytest

from dbmlib.workflow.config import paper, records
from dbmlib.workflow.config.records import Records, write
from dbmlib.workflow.report import claims, display, gaps, tables
from dbmlib.workflow.report.page import Report
from dbmlib.workflow.report.statistics import (
    compute_bound_difference,
    compute_error_difference,
    compute_mcnemar_p_value,
)
from dbmlib.workflow.report.variations import build_variations_table


def make_record(stage, variant=None, seed=0, dataset="mnist", notes=(), **results):
    job = {"stage": stage, "dataset": dataset, "variant": variant, "seed": seed}
    return job | {"data_notes": list(notes), "found": results}


def make_likelihood(strategy, bounds, error=0.1, **job):
    interval = {"log_z": 10.0, "low": 10 - 3 * error, "high": 10 + 3 * error}
    ais = {"standard_error": error, "effective_runs": 50, "reliable": True, **interval}
    bounds = np.broadcast_to(bounds, 4).tolist()
    return make_record(
        "likelihood", strategy, test_bounds=bounds, independent_units=-200, **ais, **job
    )


def make_errors(method, wrong, **job):
    return make_record("classification", method, wrong=list(wrong), test_cases=10_000, **job)


def make_timing(dataset, size, seconds, sweeps=25):
    rows = [
        {"size": size, "method": name, "inference_seconds": s, "training_seconds": s}
        for name, s in seconds.items()
    ]
    return make_record(
        "timing", dataset=dataset, timings=[row | {"sweeps": sweeps} for row in rows]
    )


def compute_verdict(number, *results):
    dataset = results[0]["dataset"]
    table = claims.build_claims_table(Records([make_record("data", dataset=dataset), *results]))
    return table.set_index(["number", "dataset"]).verdict[number, dataset]


def test_noise_combines_ais_and_paired_case_variances():
    first, second = (
        make_likelihood("a", [-9, -18, -27, -36], 0.3),
        make_likelihood("b", [-10, -20, -30, -40]),
    )
    variance = 0.3**2 + 0.1**2 + np.var([1, 2, 3, 4], ddof=1) / 4
    assert compute_bound_difference([first], [second]) == pytest.approx(
        (2.5, 2 * np.sqrt(variance), True)
    )


def test_variance_over_seeds_increases_noise():
    first = [make_likelihood("a", bound, seed=seed) for seed, bound in enumerate([-9, -7, -11])]
    second = [make_likelihood("b", -10, seed=seed) for seed in range(3)]
    assert compute_bound_difference(first, second) == pytest.approx(
        (1, 4.3027 * np.sqrt(4 / 3), True), rel=1e-4
    )


@pytest.mark.parametrize("unreliable", ["MF-1", "MFRec-1", None])
def test_difference_is_marked_if_either_bound_is_unreliable(unreliable):
    bounds = [make_likelihood(name, bound) for name, bound in paper.BOUNDS["mnist"].items()]
    for entry in bounds:
        entry["found"]["reliable"] = entry["variant"] != unreliable
    table = claims.build_claims_table(Records([make_record("data"), *bounds]))
    one_sweep, five_sweeps = table.ours[0].split("; ")
    assert ("†" in one_sweep) == bool(unreliable) and "†" not in five_sweeps
    assert ("†" in display.format_claims(table).caption) == bool(unreliable)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, "within noise"),
        ({"settings": {"steps": 10, "runs": 100}}, "does not hold"),
        ({"variations": {"training": "other", "likelihood": "again"}}, "does not hold"),
        ({"seed": 1}, "does not hold"),
    ],
)
def test_only_a_full_length_repeat_on_the_same_model_increases_noise(change, expected):
    ais = {"settings": {"steps": 1000, "runs": 100}}
    main = [make_likelihood("MFRec-1", -157) | ais, make_likelihood("MF-Full", -141) | ais]
    repeat = (
        make_likelihood("MF-Full", -157) | ais | {"variations": {"likelihood": "again"}} | change
    )
    repeat["found"]["log_z"] += 16
    assert compute_verdict(3, *main, repeat) == expected


@pytest.mark.parametrize(
    ("first_reliable", "repeat_reliable", "expected"),
    [
        (False, True, "+0.30 ± 0.60 ‡"),
        (False, False, "-0.10 ± 0.60 †"),
        (True, True, "-0.10 ± 0.60"),
    ],
)
def test_only_an_unreliable_estimate_is_replaced_by_a_reliable_repeat(
    first_reliable, repeat_reliable, expected
):
    ais, cases = {"settings": {"steps": 1000, "runs": 100}}, np.array([-70, -80, -90, -100])
    plain, first = (
        make_likelihood("MF-1", cases) | ais,
        make_likelihood("MFRec-1", cases - 0.1) | ais,
    )
    repeat = make_likelihood("MFRec-1", 0) | ais | {"variations": {"likelihood": "again"}}
    del repeat["found"]["test_bounds"]  # as it is published
    first["found"]["reliable"] = first_reliable
    repeat["found"] |= {"log_z": 9.6, "test_bound": -84.7, "reliable": repeat_reliable}
    evidence = claims.Evidence(Records([plain, first, repeat]), "mnist")
    assert evidence.compare_bounds("MFRec-1", "MF-1").ours == expected


def test_mcnemar_counts_only_discordant_cases():
    shared = list(range(100, 900))
    assert compute_mcnemar_p_value(
        make_errors("a", shared), make_errors("b", [*shared, *range(6)])
    ) == pytest.approx(2 / 64)
    assert compute_mcnemar_p_value(make_errors("a", shared), make_errors("b", shared)) == 1


def test_claims_hold_for_the_papers_values():
    bounds = [make_likelihood(name, bound) for name, bound in paper.BOUNDS["mnist"].items()]
    assert [compute_verdict(number, *bounds) for number in (1, 2, 3)] == ["holds"] * 3
    full = make_timing("norb", "full", paper.NORB_INFERENCE_SECONDS)
    assert compute_verdict(9, full, make_timing("norb", "run", paper.NORB_TRAINING_DAYS)) == "holds"
    assert compute_verdict(
        9, full, make_timing("norb", "run", {"MFRec-1": 1, "MF-5": 2, "MF-Full": 21})
    ) == ("does not hold")


@pytest.mark.parametrize(
    ("number", "strategy", "bound", "expected"),
    [
        (1, "MF-1", -86.6, "rules out the paper's gap"),
        (1, "MF-1", -87.5, "holds, by less than in the paper"),
        (1, "MF-5", -85.0, "does not hold"),
        (2, "MF-0", -89.9, "rules out the paper's gap"),
        (2, "MF-0", -88.0, "does not hold"),
        (3, "MF-Full", -83.9, "within noise"),
        (3, "MF-Full", -83.0, "does not hold"),
    ],
)
def test_one_changed_bound_changes_the_verdict(number, strategy, bound, expected):
    bounds = paper.BOUNDS["mnist"] | {strategy: bound}
    assert compute_verdict(number, *(make_likelihood(*item) for item in bounds.items())) == expected


@pytest.mark.parametrize(
    ("gaps", "expected"),
    [([0.4, 0.5], "holds"), ([0.5, 1.3], "within noise"), ([1.5, 1.6], "does not hold")],
)
def test_tightness_verdict_uses_one_nat_threshold(gaps, expected):
    results = make_record("tightness", "MF-Full", log_p_star=gaps, unnormalised_bounds=[0, 0])
    assert compute_verdict(4, results) == expected


@pytest.mark.parametrize(
    ("dataset", "error", "expected"),
    [("mnist", 0.1, claims.RULED_OUT), ("mnist", 2, claims.UNCLEAR), ("own", 0.1, claims.UNCLEAR)],
)
def test_zero_difference_rules_out_papers_value_only_if_precise(dataset, error, expected):
    tied = [make_likelihood(name, -85, error, dataset=dataset) for name in paper.BOUNDS["mnist"]]
    assert compute_verdict(1, *tied) == expected


@pytest.mark.parametrize(
    ("wrong", "as_well", "better"),
    [
        (range(60), claims.HOLDS, claims.HOLDS),
        (range(102), claims.HOLDS, claims.RULED_OUT),
        (range(120), claims.UNCLEAR, claims.FAILS),
        (range(150), claims.FAILS, claims.FAILS),
        (range(100, 200), claims.UNCLEAR, claims.UNCLEAR),  # equal errors, but too noisy to tell
    ],
)
def test_parity_requires_loss_within_margin_and_superiority_requires_gain(wrong, as_well, better):
    baselines = [make_errors(name, range(100)) for name in ("MF-5", "MF-Full", "DBN")]
    baselines += [make_errors(name, range(400), seed=None) for name in ("SVM", "K-NN")]
    results = [make_errors("MFRec-1", wrong), *baselines]
    assert (compute_verdict(5, *results), compute_verdict(6, *results)) == (as_well, better)


def test_every_seed_is_paired_with_a_seedless_method():
    ours = [make_errors("MFRec-1", range(n), seed=seed) for seed, n in enumerate([90, 100, 110])]
    gap = compute_error_difference(ours, [make_errors("SVM", range(90), seed=None)])
    assert gap.size == pytest.approx(0.1) and gap.noise > 4.3 * 0.1 / np.sqrt(3)


def test_on_ocr_letters_all_six_must_tie():
    def make_six_records(worst):
        counts = dict.fromkeys(paper.BOUNDS["mnist"], 900) | {"MF-0": worst}
        return [make_errors(name, range(n), dataset="ocr_letters") for name, n in counts.items()]

    assert (
        compute_verdict(5, *make_six_records(960)),
        compute_verdict(5, *make_six_records(1030)),
    ) == ("holds", "does not hold")


def test_record_with_missing_result_raises_key_error():
    scored = [make_likelihood(name, bound) for name, bound in paper.BOUNDS["mnist"].items()]
    del scored[1]["found"]["reliable"]
    with pytest.raises(KeyError, match="reliable"):
        compute_verdict(1, *scored)


def test_table_1_shows_likelihood_and_bound_at_strategy_sweep_count():
    scored = make_likelihood("MF-1", -90)
    scored["found"] |= {"own_sweeps_bound": -91.5, "slack": 2.5}
    table = tables.build_table1(
        Records([make_record("data"), make_likelihood("MF-0", -99), scored])
    )
    assert display.format_table1(table).cells.to_numpy()[1:3, 1:].tolist() == [
        ["", "-91.50"],
        ["", "-87.50"],
    ]


@pytest.mark.parametrize(
    ("number", "change", "sweeps", "expected"),
    [
        (7, {}, 25, "holds"),
        (7, {"DBN": 0.8}, 25, "does not hold"),
        (7, {"MF-1": 1.9}, 25, "does not hold"),
        (8, {}, 25, "holds"),
        (8, {}, 60, "does not hold"),
        (8, {"MF-Full": 9}, 25, "does not hold"),
    ],
)
def test_cost_verdicts_follow_time_ratios_and_sweep_count(number, change, sweeps, expected):
    seconds = {"DBN": 1, "MF-1": 2, "MFRec-1": 2.5, "MF-Full": 30} | change
    assert compute_verdict(number, make_timing("mnist", "run", seconds, sweeps)) == expected


def test_a_claim_without_its_runs_gets_no_verdict():
    assert (
        compute_verdict(1, make_likelihood("MFRec-1", -85), make_likelihood("MF-1", -90))
        == "not run"
    )


def test_cell_reports_first_seed_with_mean_and_sd_over_seeds():
    seeds = [make_likelihood("MF-1", bound, seed=seed) for seed, bound in [(7, -90), (2, -88)]]
    (row,) = tables.build_table1(Records([make_record("data"), *seeds])).itertuples()
    assert (row.seed, row.bound, row.paper, row.mean_over_seeds) == (7, -90, -89.97, -89)
    assert (row.low, row.high, row.sd_over_seeds) == pytest.approx((-90.3, -89.7, 2**0.5))


def test_ties_are_bold_and_data_note_appears_in_every_format():
    job = {"dataset": "norb", "notes": ["From 75% JPEGs_only."]}
    results = [
        make_errors(m, range(n), **job) for m, n in [("MF-0", 130), ("MF-1", 102), ("MF-5", 100)]
    ]
    table = tables.build_table2(Records([make_record("data", **job), *results]))
    shown = display.format_table2(table)
    assert list(shown.cells.iloc[0]) == ["NORB", "1.30", "**1.02**", "**1.00**"]
    assert r"NORB & 1.30 & \textbf{1.02} & \textbf{1.00} \\" in shown.latex()
    assert r"From 75\% JPEGs\_only." in shown.latex()
    assert "75% JPEGs" in shown.markdown() and "75% JPEGs" in table.to_csv()


def test_columns_keep_the_papers_order_when_the_first_data_set_lacks_one():
    results = [make_record("data"), make_errors("DBN", [1])]
    results += [make_record("data", dataset="norb"), make_errors("MF-0", [1], dataset="norb")]
    assert list(display.format_table2(tables.build_table2(Records(results))).cells) == [
        "data",
        "MF-0",
        "DBN",
    ]


@pytest.mark.parametrize(
    ("text", "message"), [('{"format_version": 2}', "upgrade dbmlib"), ('{"format_v', "damaged")]
)
def test_newer_or_corrupt_record_is_rejected(tmp_path, text, message):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        records.read(tmp_path / "r.json")


def test_reference_row_precedes_the_papers_row():
    def build_table(dataset, bounds):
        results = [make_likelihood(name, bound, dataset=dataset) for name, bound in bounds.items()]
        return tables.build_table1(Records([make_record("data", dataset=dataset), *results]))

    ours = build_table("mnist_sample", {"MF-0": -120, "MF-1": -110})
    shown = display.format_table1(
        tables.add_reference_column(ours, build_table("mnist", {"MF-1": -85.5}))
    )
    assert shown.cells.to_numpy().tolist()[1:] == [
        ["dbmlib's record for MNIST", "", "-85.50"],
        ["the paper's MNIST", "-96.75", "-89.97"],
    ]


def test_a_users_file_name_stays_plain_text():
    note = r"The data is from the file **a_b** <i>&$x$ \input{y} [z](w) 5%.csv."
    results = [
        make_record("data", dataset="own"),
        make_likelihood("MF-1", -9, dataset="own", notes=[note]),
    ]
    shown = display.format_table1(tables.build_table1(Records(results)))
    assert html.escape(note) in mistune.html(shown.markdown())
    latex = r"**a\_b** $<$i$>$\&\$x\$ \textbackslash{}input\{y\} [z](w) 5\%.csv"
    assert latex in shown.latex() and r"\textbf{The variational bound" in shown.latex()
    assert list(shown.cells["data"]) == ["Own data"]


def test_variation_lists_setting_absent_from_main_record(tmp_path):
    main = make_errors("MF-1", [1]) | {"settings": {"epochs": 50}}
    changed = {"epochs": 50, "dropout": 0.5, "input_dropout": 0.0, "initial_sd": 0.01}
    varied = main | {"settings": changed, "variations": {"classification": "dropped"}}
    for index, record in enumerate([make_record("data"), main, varied]):
        write(tmp_path / f"records/mnist/{index}.json", record)
    table = build_variations_table(Records.load(tmp_path))
    assert list(table.changes) == ["", "classification dropout 0.5; classification initial_sd 0.01"]


@pytest.mark.parametrize("order", [1, -1])
def test_variation_lists_changes_of_both_scored_stages(order):
    scores = {"runs": make_likelihood("MF-1", -90), "epochs": make_errors("MF-1", [1])}
    results = [
        score | {"settings": {key: value}, "variations": variation}
        for key, score in scores.items()
        for value, variation in ((1, {}), (2, {score["stage"]: "more"}))
    ]
    table = build_variations_table(Records([make_record("data"), *results[::order]]))
    assert list(table.changes) == ["", "likelihood runs 2; classification epochs 2"]


@pytest.mark.parametrize(("best", "learned"), [(-199.0, False), (-230.0, False), (-190.0, True)])
def test_models_no_better_than_independent_inputs_get_no_verdict(best, learned):
    scored = [make_likelihood(name, best - 9 * (name == "MF-0")) for name in paper.BOUNDS["mnist"]]
    assert compute_verdict(2, *scored) == (claims.SMALLER if learned else claims.NO_VERDICT)
    assert compute_verdict(5, *scored) == claims.NOT_RUN
    notice = Report(Records([make_record("data"), *scored])).failure_notice()
    assert (f"the best scores {best:.2f}" in notice) != learned


def test_a_variations_seeds_share_a_line():
    results = [
        make_likelihood("MF-1", bound) | {"seed": seed, "variations": variation, "settings": {}}
        for seed, bounds in enumerate([(-90, -80), (-91, -82)])
        for bound, variation in zip(bounds, ({}, {"likelihood": "more"}), strict=True)
    ]
    cells = display.variations(
        build_variations_table(Records([make_record("data"), *results]))
    ).cells
    assert list(cells.seeds) == ["0, 1"] * 2
    assert [cell.split(", sd ")[1] for cell in cells.bound] == ["0.71", "1.41"]


def test_by_variation_reports_three_score_differences():
    def make_scored(strategy, bound, own, slack, **job):
        results = make_likelihood(strategy, bound, own_sweeps_bound=own, slack=slack, **job)
        results["found"]["diagnosis"] = {"top_pull": 0.5}
        return results

    short = {"variations": {"training": "short", "likelihood": "short"}}
    results = [make_scored("MF-1", -90, -90.5, 2), make_scored("MFRec-1", -89, -89.1, 1)]
    results += [
        make_scored("MF-1", -99, -102, 3) | short,
        make_scored("MFRec-1", -95, -96, 3) | short,
    ]
    results += [make_scored("MF-1", -80, -80, 0) | {"variations": {"likelihood": "unpaired"}}]
    table = gaps.by_variation(Records(results), "mnist")
    assert list(table.index) == ["none", "short"]
    assert table[gaps.SCORES].to_numpy() == pytest.approx(np.array([[1, 1.4, 0], [4, 6, 4]]))
    assert list(table["MF-1's sweep loses"]) == [0.5, 3]


def test_seconds_to_reach_uses_timing_record_and_sustained_bound():
    history = [{"epoch": e, "seconds": 99, "bound": b} for e, b in [(1, -80), (2, -100), (5, -90)]]
    training = make_record("training", "MF-1", history=history) | {"settings": {"epochs": 5}}
    results = Records([training, make_timing("mnist", "run", {"MF-1": 50})])
    seconds = gaps.seconds_to_reach(results, "mnist", [-95, -90, -85])["MF-1"]
    assert list(seconds) == pytest.approx([35, 50, np.nan], nan_ok=True)

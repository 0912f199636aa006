import numpy as np
from PIL import Image

from dbmlib.workflow.config import records
from dbmlib.workflow.report.slimming import slim
from dbmlib.workflow.report.statistics import compute_bound_interval

FOUND = {"test_bounds": [-80.0, -91.5], "log_z": 10.0, "low": 9.5, "high": 10.25}


def test_only_a_variation_loses_its_cases_and_no_figure_changes(tmp_path):
    main, varied = (
        tmp_path / f"records/mnist/likelihood.MF-1.seed0{v}.json" for v in ("", "@slow")
    )
    for path in main, varied:
        records.write(path, {"found": FOUND})
    slim(tmp_path)
    assert records.read(main)["found"] == FOUND
    assert "test_bounds" not in records.read(varied)["found"]
    assert compute_bound_interval(records.read(varied)) == compute_bound_interval(
        records.read(main)
    )


def test_a_variations_history_keeps_its_learning_curve_and_its_end(tmp_path):
    history = [{"epoch": 1}, {"epoch": 2, "bound": -90.0}, {"epoch": 3}, {"epoch": 4}]
    paths = [tmp_path / f"records/mnist/training.MF-1.seed0{v}.json" for v in ("", "@slow")]
    for path in paths:
        records.write(path, {"found": {"history": history}})
    slim(tmp_path)
    assert [records.read(path)["found"]["history"] for path in paths] == [history, history[1::2]]


def test_a_figure_keeps_its_pixels_and_is_rewritten_once(tmp_path):
    path = tmp_path / "figures" / "mnist" / "samples.png"
    path.parent.mkdir(parents=True)
    greys = np.random.default_rng(0).integers(256, size=(50, 50), dtype=np.uint8)
    Image.fromarray(greys).convert("RGBA").save(path)
    before = path.stat()
    slim(tmp_path)
    after = path.stat()
    slim(tmp_path)
    assert after.st_size < before.st_size and path.stat().st_ino == after.st_ino
    with Image.open(path) as picture:
        assert np.array_equal(picture.convert("L"), greys)


def test_a_scales_report_shares_only_the_diagrams_that_the_main_one_has(tmp_path):
    scale = tmp_path / "gap"
    for directory, names in (tmp_path, ["figure1"]), (scale, ["figure1", "figure2"]):
        (directory / "figures").mkdir(parents=True)
        for name in names:
            Image.new("P", (2, 2)).save(directory / "figures" / f"{name}.png")
    (scale / "README.md").write_text("![](figures/figure1.png) ![](figures/figure2.png)")
    slim(scale)
    assert (
        scale / "README.md"
    ).read_text() == "![](../figures/figure1.png) ![](figures/figure2.png)"
    assert [path.name for path in (scale / "figures").iterdir()] == ["figure2.png"]
    assert (tmp_path / "figures" / "figure1.png").exists()


def write_report(directory):
    names = "table1.csv table1.md table1.tex variations.csv tables/mnist/own.tex figures/shown.pdf"
    for name in [*names.split(), "figures/shown.png", "figures/stale.png", "records/a/data.json"]:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("P", (2, 2)).save(directory / name, "PNG")
    page = "## Table\n\ncells\n\n## Pictures\n\n![shown](figures/shown.png)\n\n## Provenance\n"
    (directory / "README.md").write_text(page)


def list_files(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*.*"))


def test_derived_formats_and_figures_that_are_not_shown_are_deleted(tmp_path):
    write_report(tmp_path)
    slim(tmp_path)
    expected = "README.md figures/shown.png records/a/data.json table1.csv variations.csv"
    assert list_files(tmp_path) == expected.split()


def test_tuning_scale_keeps_only_its_report_and_variations(tmp_path):
    directory = tmp_path / "tuning" / "settle"
    write_report(directory)
    slim(directory)
    assert list_files(directory) == ["README.md", "variations.csv"]
    assert (directory / "README.md").read_text() == "## Table\n\ncells\n\n## Provenance\n"

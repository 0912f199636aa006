import importlib
import re
from functools import reduce
from pathlib import Path

import pytest
import yaml

import dbmlib
from dbmlib.workflow.config.plan import Plan

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}


def read_code_blocks(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text("utf-8"), re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if read_code_blocks(page)])
@pytest.mark.filterwarnings("ignore:too few AIS runs")
def test_a_pages_code_runs_from_top_to_bottom(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    try:
        exec("\n".join(read_code_blocks(page)), {})
    except dbmlib.datasets.DownloadError:
        pytest.skip("it needs the real data sets in DBMLIB_DATA")
    assert not re.search(r"\b(nan|inf)\b", capsys.readouterr().out)
    for config in read_code_blocks(page, "yaml"):
        assert Plan(ROOT / "config", yaml.safe_load(config)).jobs()


def test_the_variations_example_is_a_valid_config():
    (config,) = read_code_blocks("workflow.md", "yaml")
    assert {job.variation for job in Plan(ROOT / "config", yaml.safe_load(config)).jobs()} == {
        "",
        "fast",
        "thinned",
    }


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", PAGES[page].read_text("utf-8"))
    assert [target for target in targets if not (PAGES[page].parent / target).exists()] == []


def test_the_method_page_names_real_code():
    names = re.findall(r"`([a-z_]+)\.([\w.]+)`", PAGES["method.md"].read_text("utf-8"))
    assert len(names) > 10
    for module, dotted in names:
        assert reduce(getattr, dotted.split("."), importlib.import_module(f"dbmlib.{module}"))


def test_the_library_page_lists_every_public_name():
    page = PAGES["library.md"].read_text("utf-8")
    assert [name for name in dbmlib.__all__ if not re.search(rf"`{name}[(`.]", page)] == []

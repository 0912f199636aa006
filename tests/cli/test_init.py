from dbmlib.cli import commands
from dbmlib.support import project


def test_init_copies_a_study_and_overwrites_nothing(tmp_path, capsys):
    study = tmp_path / "a study"
    (study / "config").mkdir(parents=True)
    (study / "config" / "demo.yaml").write_text("mine")
    assert commands.main(["init", str(study)]) == 0
    assert (study / "config" / "demo.yaml").read_text() == "mine"
    assert "demo.yaml, which was there already" in capsys.readouterr().out
    for name in ("Snakefile", "profiles/slurm/config.yaml", "notebooks/04_training.ipynb"):
        assert (study / name).read_bytes() == (project.ROOT / name).read_bytes()


def test_init_refuses_a_file(tmp_path, capsys):
    (tmp_path / "taken").touch()
    assert commands.main(["init", str(tmp_path / "taken")]) == 1
    assert "is a file" in capsys.readouterr().err

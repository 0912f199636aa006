from dbmlib.workflow.notebook import provenance


def test_a_record_is_written_though_no_package_has_its_metadata(monkeypatch, tmp_path):
    monkeypatch.setattr(provenance, "distributions", lambda name: [])
    monkeypatch.setattr(provenance, "__file__", str(tmp_path / "a" / "b" / "c" / "provenance.py"))
    environment_fields = provenance.describe_environment()
    assert (
        environment_fields["commit"] is None and environment_fields["versions"]["snakemake"] is None
    )
    assert environment_fields["versions"]["python"] and environment_fields["backend"]

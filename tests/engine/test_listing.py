import pytest

import crosslens
from crosslens.cli.catalogue import command


def test_every_published_benchmark_names_its_licence_citation_and_source():
    found = {listed.name: listed for listed in crosslens.list_benchmarks()}
    assert not found.pop("custom").repository
    assert found.keys() == {
        "crossvid", "crossview", "mmsi-video", "egocross", "clip-cc", "cvbench", "mvu-eval",
        "all-angles", "videomme", "mvbench", "mlvu", "longvideobench", "egoschema", "vsi-bench",
        "tempcompass", "charades-sta",
    }  # fmt: skip
    for listed in found.values():
        assert listed.licence and listed.citation and (listed.repository or listed.by_hand)
        assert listed.default_settings.keys() <= listed.settings.keys()


def test_one_benchmark_is_shown_with_its_tasks_and_settings(capsys):
    command("EgoCross")
    shown = capsys.readouterr().out
    assert "surgery, industry, xsports, animal" in shown
    assert "--set form=closed|open (default: closed)" in shown
    assert "MMSI" not in shown
    with pytest.raises(crosslens.InputError, match="Did you mean 'egocross'"):
        command("egocros")

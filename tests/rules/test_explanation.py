import pytest

import pairs


def test_explain_does_not_report_logged_phrase_as_absent(sharded_workdir):
    output = str(pairs.explain("garden hose", sharded_workdir))
    assert "explain its words one by one" in output
    assert output.count("garden hose") > 1
    assert "Seen 0" not in output


def test_explain_rejects_blank_input(sharded_workdir):
    with pytest.raises(pairs.PairsError, match="word to explain is empty"):
        pairs.explain(" ", sharded_workdir)

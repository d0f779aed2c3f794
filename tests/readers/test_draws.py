import pytest

from harness.readers.draws import read_draws

CMDSTAN = "# num_warmup = 1\n# save_warmup = true\n# thin = 1\nlp__,b.1\n-9,100\n-1,2\n-2,3\n"


@pytest.mark.parametrize("text", [CMDSTAN, CMDSTAN.replace(",", ";"), CMDSTAN.replace("lp__", '"lp__"')])
def test_a_cmdstan_file_that_was_saved_again_still_loses_its_warm_up(tmp_path, text):
    (tmp_path / "fit.csv").write_text(text)
    table = read_draws(tmp_path / "fit.csv")
    assert (table.labels, table.values.tolist()) == (("b[1]",), [[[2], [3]]])

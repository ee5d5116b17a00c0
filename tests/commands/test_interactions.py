"""The command `interplay test`."""

import numpy as np
import pandas as pd
from scipy import special
from typer.testing import CliRunner

from interplay.commands.main import app


def test_command_prints_every_order_and_writes_the_combinations(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame((rng.random((4000, 3)) < 0.4).astype(int), columns=["smoker", "pill", "obese"])
    table["age"] = rng.uniform(20, 80, 4000)
    risks = special.expit(table["age"] / 40 - 3 + 1.5 * table["smoker"] * table["pill"])
    table["event"] = np.where(rng.random(4000) < risks, "yes", "no")
    table.to_csv(tmp_path / "cohort.csv", index=False)
    options = "--inputs smoker,pill,obese --outputs event --covariates age --scale odds --order 3 --by record"
    arguments = ["test", str(tmp_path / "cohort.csv"), *options.split(), "--out", str(tmp_path / "out.tsv")]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert "Do pairs add to single inputs? Interaction found" in result.stdout
    assert "Do triples add to pairs? No interaction found" in result.stdout
    written = pd.read_csv(tmp_path / "out.tsv", sep="\t")
    assert written["input_3"].notna().tolist() == [False, False, False, True]
    assert written.loc[0, ["input_1", "input_2", "output"]].tolist() == ["pill", "smoker", "yes"]
    assert written.loc[0, "low"] < np.exp(1.5) < written.loc[0, "high"]

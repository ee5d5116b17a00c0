"""Every command on small synthetic tables. `make test-lowest` runs this at the dependencies' lower bounds."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.slow

TABLE_OPTIONS = ["--inputs", "*", "--outputs", "ill"]


@pytest.fixture
def run_command(tmp_path):
    def run_interplay(*arguments):
        command = [sys.executable, "-m", "interplay", *arguments]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr[-3000:]
        return process.stdout

    return run_interplay


def test_table_commands_find_planted_pair(tmp_path, run_command):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((1500, 3)) < 0.5, columns=["a", "b", "c"])
    frame["site"], frame["age"] = rng.choice(["north", "south"], 1500), rng.normal(50, 10, 1500).round(1)
    frame["ill"] = np.where(rng.random(1500) < np.where(frame["a"] ^ frame["b"], 0.8, 0.2), "yes", "no")
    frame.to_csv(tmp_path / "cohort.csv", index=False)
    frame.to_parquet(tmp_path / "cohort.parquet")

    summary = run_command("run", "cohort.csv", *TABLE_OPTIONS, "--out", "study", "--full-analysis")
    assert "Combinations matter" in summary and "“a” with “b”" in summary
    assert "odds ratios" in run_command("estimate", "cohort.parquet", "a", "b", *TABLE_OPTIONS)
    model = "study/cohort/model.npz"
    assert run_command("predict", model, "a", "--top", "1").split()[-1] == "yes"
    assert len(run_command("predict", model, "--file", "cohort.csv", "--top", "1").splitlines()) == 1501
    assert "Saved model" in run_command("evaluate", model, "cohort.csv")


def test_network_commands_predict_response(tmp_path, run_command):
    (tmp_path / "edges.csv").write_text("source,target\na,b\nb,c\n")
    (tmp_path / "events.csv").write_text(
        "action,node,time\n" + "".join(f"{n},a,1\n{n},b,2\n" for n in range(6))
    )
    run_command("network", "fit", "edges.csv", "events.csv", "--out", "model.npz")
    response = run_command("network", "predict", "model.npz")
    assert {"a", "b"} <= set(response.split()) and "c" not in response.split()

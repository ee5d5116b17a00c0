"""The commands that fit, query and evaluate a model, as a user types them."""

import io
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from interplay import load
from interplay.commands.main import app
from interplay.prediction import streaming
from interplay.sources.example import example_corpus
from interplay.sources.tables import iterate_messages


def run_process(directory, *arguments, python_options=()):
    command = [sys.executable, *python_options, "-m", "interplay", *arguments]
    return subprocess.run(command, cwd=directory, text=True, capture_output=True)


def run_command(line):
    """Run in this process, and return the standard output."""
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def read_output(text):
    return pd.read_csv(io.StringIO(text), sep="\t", dtype=str, keep_default_na=False)


@pytest.fixture(name="directory", scope="module")
def prepare_directory(tmp_path_factory):
    directory, corpus = tmp_path_factory.mktemp("my data"), example_corpus(6000, 0)
    columns = {"basket": map("; ".join, corpus.messages), "dish": map("; ".join, corpus.answers)}
    pd.DataFrame(columns).to_csv(directory / "meals.csv", index=False)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(directory)
        run_command("fit meals.csv --inputs basket --outputs dish --out model.npz")
        yield directory


def test_predict_agrees_with_the_library_and_names_unknown_labels(directory):
    process = run_process(directory, "predict", "model.npz", "Flour", "tomato", "suger", "--top", "1")
    probability = load("model.npz").predict_proba([["flour", "tomato"]])["pizza"].item()
    assert process.stdout == f"{probability:.4f}  pizza\n"
    assert process.stderr == "warning: unknown labels left out: 'suger' (nearest known: 'sugar')\n"


def test_predict_file_predicts_every_row_and_keeps_every_column(directory):
    (directory / "new.csv").write_text(
        'who,inputs,output,rank\n=1+1,eggs; rice,"a, ""b""",-5.5\nb,,,+2\nc,never seen,"x\ny",007\n'
    )
    with pytest.warns(UserWarning, match="never seen"):
        run_command("predict model.npz --file new.csv --top 1 --out answers.csv")
    table = pd.read_csv("answers.csv", dtype=str, keep_default_na=False)
    assert table.columns[:5].tolist() == ["row", "inputs", "rank", "output", "probability"]
    assert table["row"].tolist() == ["1", "2", "3"] and table["output"][0] == "fried rice"
    assert table.iloc[:, 5:].to_dict("list") == {
        "who": ["'=1+1", "b", "c"],
        "output_in_file": ['a, "b"', "", "x\ny"],
        "rank_in_file": ["-5.5", "+2", "007"],
    }


def test_predict_file_in_chunks_equals_the_library(directory, monkeypatch):
    monkeypatch.setattr(streaming, "LINES_PER_BLOCK", 1000)
    model, stream = load("model.npz"), io.BytesIO()
    chunks = list(iterate_messages("meals.csv", model.schema_, model.inputs_, chunk_bytes=50_000))
    streaming.write_predictions(model, chunks, stream, "\t", n=2, exclude_inputs=False)
    table, meals = read_output(stream.getvalue().decode()), pd.read_csv("meals.csv")
    expected = model.top(meals, 2)
    assert len(chunks) > 1 and table["row"].astype(int).tolist() == (expected["row"] + 1).tolist()
    assert table["dish"].tolist() == meals["dish"].repeat(2).tolist()
    np.testing.assert_allclose(table["probability"].astype(float), expected["probability"], rtol=1e-4)


def test_model_stores_one_hot_columns_and_accepts_the_outcome_column(directory):
    rows = ["1,0,flu", "0,1,cold", "0,0,well"] * 10
    (directory / "signs.csv").write_text("\n".join(["fever,cough,state", *rows]))
    run_command("fit signs.csv --inputs * --outputs state --out signs.npz")
    for options in ("", "--inputs *"):
        table = read_output(run_command(f"predict signs.npz --file signs.csv --top 1 {options}"))
        assert len(table) == 30 and table["output"].equals(table["state"].rename("output"))


def test_model_stores_windows_and_can_exclude_their_items(directory):
    rows = [f"user{user},{item}" for user in range(10) for item in "aabccd"]
    (directory / "plays.csv").write_text("\n".join(["user,song", *rows]))
    run_command("fit plays.csv --group user --item song --window 2 --out plays.npz")
    table = read_output(run_command("predict plays.npz --file plays.csv --top 1"))
    assert table["inputs"][:3].tolist() == ["a", "a; a", "a; b"] and "".join(table["output"][:5]) == "abccd"
    assert not run_command("predict plays.npz b c --exclude-inputs").count(" c\n")
    assert "Records: 50" in run_command("evaluate plays.npz plays.csv")


def test_evaluate_reads_the_test_table_like_the_training_table(directory):
    (directory / "test.csv").write_text("basket,dish\neggs; rice,fried rice\nflour; zinc,soup\n")
    printed = run_command("evaluate model.npz test.csv --out scores.tsv")
    scores = pd.read_csv("scores.tsv", sep="\t", index_col="model")
    expected = -load("model.npz").score([["eggs", "rice"]], ["fried rice"])
    assert scores.loc["Saved model", "log_loss"] == pytest.approx(expected)
    assert "Logistic regression" in printed and "Unknown answer items: 1" in printed


def test_explain_prints_four_sections(directory):
    sections = run_command("explain model.npz eggs rice").split("\n\n")
    assert [section.split()[0] for section in sections] == ["Each", "The", "Clusters", "Training"]


def test_interaction_test_finds_a_planted_pair(directory):
    assert "Interaction found" in run_command("test meals.csv --inputs basket --outputs dish --out pairs.tsv")
    assert "flour\ttomato\tpizza" in (directory / "pairs.tsv").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit meals.csv --out other.npz", "the columns are 'basket', 'dish'"),
        ("fit meals.csv --out meals.csv", "one of the files being read"),
        ("predict meals.csv flour", "meals.csv"),
        ("predict absent.npz flour", "absent.npz"),
    ],
)
def test_user_error_prints_one_line(directory, arguments, message):
    process = run_process(directory, *arguments.split())
    [line] = process.stderr.splitlines()
    assert process.returncode and line.startswith("error: ") and message in line


def test_help_and_predict_import_no_heavy_library(directory):
    def list_imports(*arguments):
        report = run_process(directory, *arguments, python_options=["-X", "importtime"]).stderr
        return {line.split("|")[-1].strip() for line in report.splitlines()}

    assert list_imports("--help") & {"typer", "numpy"} == {"typer"}
    heavy_libraries = {"numba", "sklearn", "snakemake", "scipy.optimize"}
    assert list_imports("predict", "model.npz", "flour") & {"numpy", *heavy_libraries} == {"numpy"}


def test_version_option_prints_the_packages_version():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    output = subprocess.check_output([sys.executable, "-m", "interplay", "--version"], text=True)
    assert output == f"interplay {project['version']}\n"

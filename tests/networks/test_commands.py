import io
import json
import logging

import pandas as pd
import pytest
from typer.testing import CliRunner

from interplay import InputError, load
from interplay.commands.network import app
from interplay.commands.network_output import OUTPUT_FILES
from interplay.io.results import read_result

TABLES = ["edges.tsv", "events.csv", "texts.csv"]
QUICK_EVALUATION = ["--model", "frequency", "--folds", "2", "--cores", "1", "--max-iter", "20"]


@pytest.fixture(name="working_directory", autouse=True)
def prepare_working_directory(tmp_path, monkeypatch):
    """Sport spreads from =ann to cy, and music from dee to bob."""
    monkeypatch.chdir(tmp_path)
    orders = {"sport": ["=ann", "bob", "cy"], "music": ["dee", "cy", "bob"]}
    topics = {f"{topic}{index}": topic for topic in orders for index in range(10)}
    events = [
        (action, node, time) for action, topic in topics.items() for time, node in enumerate(orders[topic])
    ]
    pd.DataFrame(events, columns=["action", "node", "time"]).to_csv("events.csv", index=False)
    pd.DataFrame(topics.items(), columns=["action", "text"]).to_csv("texts.csv", index=False)
    (tmp_path / "edges.tsv").write_text("=ann\tbob\nbob\tcy\ncy\tdee\n")
    return tmp_path


def run_command(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_predict_uses_the_model_from_fit(caplog):
    caplog.set_level(logging.INFO)
    run_command("fit", *TABLES, "--out", "model.npz")
    assert "Read 4 nodes, 3 edges and 20 actions" in caplog.text
    assert "duality gap" in caplog.text
    assert run_command("predict", "model.npz", "--text", "Sport", "--text", "Sport").splitlines() == [
        "action\tnode\torder\tparent",
        "Sport\t'=ann\t1\t",
        "Sport\tbob\t2\t'=ann",
        "Sport\tcy\t3\tbob",
    ]
    run_command("predict", "model.npz", "texts.csv", "--out", "responses.tsv")
    assert read_result("responses.tsv").query("action == 'music3'")["node"].tolist() == ["dee", "cy", "bob"]
    run_command("predict", "model.npz", "--text", "weather")
    assert "no word that the model knows: 1" in caplog.text
    with pytest.raises(InputError, match="give either"):
        run_command("predict", "model.npz")


def test_context_free_model_predicts_one_response():
    run_command("fit", *TABLES[:2], "--out", "model.npz", "--tune-for", "accuracy")
    assert {"bob", "cy"} <= set(read_result(io.StringIO(run_command("predict", "model.npz")))["node"])


def test_fit_passes_and_checks_the_estimator_options():
    run_command("fit", *TABLES, "--out", "model.npz", "--C", "3", "--no-reorder", "--max-iter", "2")
    model = load("model.npz")
    assert (model.settings_["C"], model.reorder, model.n_iter_) == (3, False, 2)
    with pytest.raises(InputError, match=r"decay must be a float in .*; got 50"):
        run_command("fit", *TABLES, "--out", "model.npz", "--decay", "50")


def test_rank_lists_both_directions_unless_directed():
    ranking = read_result(io.StringIO(run_command("rank", *TABLES[:2]))).set_index(["source", "target"])
    assert len(ranking) == 6
    assert ranking["spin"].is_monotonic_decreasing
    assert (ranking["count"]["=ann", "bob"], ranking["count"]["bob", "=ann"]) == (10, 0)
    assert len(run_command("rank", *TABLES[:2], "--directed").splitlines()) == 4


def test_evaluate_writes_the_study_and_replaces_only_its_own_files(working_directory):
    directory = working_directory / "study"
    (directory / "tables").mkdir(parents=True)
    (directory / "tables/notes.txt").write_text("mine")
    run_command("evaluate", *TABLES, "--out", "study", "--model", "spin_activation", *QUICK_EVALUATION)
    assert (directory / "tables/inference.tsv").exists()
    output = run_command("evaluate", *TABLES, "--out", "study", *QUICK_EVALUATION)

    assert "100.0 ± 0.0" in output
    assert "There is no evidence that the network helps" in output
    file_names = {path.relative_to(directory).as_posix() for path in directory.rglob("*.*")}
    absent_names = {name for name in OUTPUT_FILES if name.startswith(("tables/table2", "tables/inference"))}
    assert file_names == {*OUTPUT_FILES, "tables/notes.txt"} - absent_names
    assert "SPIN, shuffled graph" in (directory / "report.html").read_text()
    node_f1 = read_result("study/metrics.tsv").set_index("model")["node_f1"]
    assert node_f1.to_dict() == {"spin": 100, "spin_shuffled": 100, "frequency": pytest.approx(600 / 7)}
    assert json.loads((directory / "summary.json").read_text())["active_percent"] == 75
    responses = read_result("study/responses.tsv").fillna("").set_index("response")
    assert responses.loc["true"].to_numpy().tolist() == responses.loc["predicted"].to_numpy().tolist()


@pytest.mark.parametrize("name", ["metrics.tsv", "report.html", "model.npz", "figures/scores.png", "tables"])
def test_evaluate_rejects_existing_user_file_before_reading_input(working_directory, name):
    path = working_directory / "study" / name
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    with pytest.raises(InputError, match="--out"):
        run_command("evaluate", "missing.csv", "missing.csv", "--out", "study")
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    "arguments",
    [
        ("evaluate", *TABLES, "--out", "."),
        ("fit", *TABLES, "--out", "events.csv"),
        ("rank", *TABLES[:2], "--out", "edges.tsv"),
    ],
)
def test_commands_reject_an_input_as_output(arguments):
    with pytest.raises(InputError, match="one of the files being read"):
        run_command(*arguments)


@pytest.mark.slow
def test_workflow_studies_user_tables_and_reruns_only_changed_jobs(working_directory, snakemake):
    source = {"kind": "tables", "edges": "edges.tsv", "events": "events.csv", "features": "texts.csv"}
    settings = {"source": source, "models": ["ridge"], "folds": 2}
    overlay = {"networks": ["ours"], "network_settings": {"ours": settings}}
    snakemake(working_directory, overlay, "networks")
    assert read_result("results/ours/metrics.tsv")["node_f1"].tolist() == [100, 100, 100]
    assert load("results/ours/model.npz").nodes_.tolist() == ["=ann", "bob", "cy", "dee"]

    settings["models"].append("empty")
    plan = snakemake(working_directory, overlay, "networks", "--dry-run").stdout
    assert [f"models={model}" in plan for model in ("empty", "spin", "ridge")] == [True, False, False]
    settings["spin"] = {"C": 10}
    plan = snakemake(working_directory, overlay, "networks", "--dry-run").stdout
    assert [f"models={model}" in plan for model in ("spin", "ridge")] == [True, False]

"""The library, the commands and config.yaml share their options, and report what reading changed."""

import inspect
import logging
import warnings

import pytest
from typer.testing import CliRunner

from interplay import Corpus, read_corpus
from interplay.commands.app import App
from interplay.commands.table_input import DataPath, ReadOptions, read_filtered_corpus
from interplay.settings.options import CorpusOptions
from interplay.settings.tables import TableOptions
from interplay.sources.tables import TableWarning

PATIENTS = "ward;dose;site;ill;Freq\n1;0,5;A;yes;3\n2;1,5;B;no;2\n-9;2,5;A;no;1\n"
OPTIONS = {
    "inputs": "*",
    "outputs": "ill",
    "covariates": "site",
    "count": "Freq",
    "categorical": "ward",
    "missing": -9,
}


def test_data_changes_issue_one_warning_and_are_not_logged(write_table, caplog):
    path = write_table(
        "inputs,outputs\nCafé;Fever,flu\nCafé;fever,FLU \ncafe\u0301;fever,flu\n,flu\nfever,\n\n"
    )
    with caplog.at_level(logging.INFO, "interplay"), pytest.warns(TableWarning) as caught:
        corpus = read_corpus(path)
    assert corpus.messages == [["Café", "fever"]] * 3 + [[]]
    assert corpus.tally == {
        "rows read": 5,
        "rows skipped: empty": 1,
        "records dropped: no output": 1,
        "spellings merged": 3,
    }
    (warning,) = caught
    assert "no output: 1" in str(warning.message) and "'Fever' into 'fever'" in str(warning.message)
    assert warning.filename == __file__
    assert "4 records, 2 inputs, 1 outputs" in caplog.text
    assert "dropped" not in caplog.text and "merged" not in caplog.text


def test_clean_table_gives_no_warning(write_table):
    with warnings.catch_warnings(action="error"):
        read_corpus(write_table("Title\na,b,outputs\n0,0,x\n1,0,y\n\n"), "*")


def test_every_option_is_documented_in_read_corpus():
    assert set(inspect.signature(read_corpus).parameters) == {"source", "schema", *TableOptions.model_fields}
    for name, field in TableOptions.model_fields.items():
        assert f"{name} : " in read_corpus.__doc__ and field.description


@pytest.mark.filterwarnings("ignore::interplay.sources.tables.TableWarning")
@pytest.mark.parametrize(
    ("text", "options", "arguments"),
    [
        (PATIENTS, OPTIONS, [f"--{name}={value}" for name, value in OPTIONS.items()]),
        (
            "who,day,item\nu,1,a\nu,1,b\nu,2,b\nu,2,c\n",
            {"baskets": True, "record": ["who", "day"]},
            ["--baskets", "--record", "who", "--record", "day"],
        ),
        (
            "inputs,outputs\nA,x\na,\n",
            {"fill_down": True, "merge_labels": False},
            ["--fill-down", "--no-merge-labels"],
        ),
    ],
)
def test_command_options_match_read_corpus(write_table, text, options, arguments):
    app, corpora, path = App(), [], write_table(text)

    @app.register_command("read")
    def read_data(data: DataPath, reading: ReadOptions) -> None:
        corpora.append(read_filtered_corpus(data, reading, CorpusOptions()))

    CliRunner().invoke(app, [str(path), *arguments], catch_exceptions=False)
    assert corpora == [read_corpus(path, **options)]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::interplay.sources.tables.TableWarning")
def test_config_options_match_read_corpus(write_table, tmp_path, snakemake):
    path = write_table(PATIENTS, "my patients.csv")
    source = {"kind": "table", "path": path.name, **OPTIONS}
    overlay = {"corpora": ["mine"], "networks": [], "corpus_settings": {"mine": {"source": source}}}
    snakemake(tmp_path, overlay, "results/mine/corpus.parquet")
    corpus, expected = Corpus.load(tmp_path / "results/mine/corpus.parquet"), read_corpus(path, **OPTIONS)
    assert (corpus, corpus.schema) == (expected, expected.schema)

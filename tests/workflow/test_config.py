"""Settings are checked before any job starts, and the schema for editors agrees."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from snakemake.utils import update_config
from typer.testing import CliRunner

from interplay.commands.app import App
from interplay.runtime.errors import InputError
from interplay.settings.schema import build_config_schema
from interplay.settings.signatures import derive_settings
from interplay.settings.study import WorkflowConfig, check_config

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "workflow/schemas/config.schema.json").read_text())


def check_overlay(overlay):
    config = yaml.safe_load((ROOT / "config.yaml").read_text())
    update_config(config, yaml.safe_load(overlay))
    return check_config(config)


@pytest.mark.parametrize(
    ("overlay", "message"),
    [
        ("fit: {restart: 3}", r"unknown key fit\.restart; did you mean restarts\?"),
        (
            "corpus_settings: {example: {source: {recrods: 500}}}",
            r"unknown key .*example\.source\.recrods; .*",
        ),
        ("fit: {restarts: 0}", r"fit\.restarts: .*greater than 0 \(got 0\)"),
        ("fit: {clusters: [3, many]}", r"fit\.clusters: .*integer \(got 'many'\)"),
        ("split: {test_size: 10}", r"split\.test_size: .*less than 1 \(got 10\)"),
        ("selection: bic", r"selection: .*'held_out', 'aic' or 'elbow' \(got 'bic'\)"),
    ],
)
def test_invalid_config_gets_one_line_and_fails_the_schema(overlay, message):
    with pytest.raises(InputError, match=rf"\Aconfig: {message}\Z"):
        check_overlay(overlay)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(overlay), SCHEMA)


def test_undefined_corpus_is_rejected():
    with pytest.raises(InputError, match=r"corpora lists 'exampel', but .* defines only: example"):
        check_overlay("corpora: [exampel]")


def test_number_that_yaml_reads_as_text_is_converted():
    assert check_overlay("fit: {tol: 1e-4}").fit.tol == 0.0001


def test_snakemake_prints_config_error_without_traceback(tmp_path, snakemake):
    process = snakemake(tmp_path, {"sed": 1}, "--quiet", "all", check=False)
    assert process.returncode == 1
    assert process.stdout.splitlines()[1:] == ["error: config: unknown key sed; did you mean seed?"]


def test_missing_network_table_is_named(tmp_path, snakemake, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    source = {"kind": "tables", "edges": "~/edges.csv", "events": "events.csv"}
    overlay = {"networks": ["own"], "network_settings": {"own": {"source": source}}}
    process = snakemake(tmp_path, overlay, "networks", "--dry-run", check=False)
    assert process.returncode == 1 and f"error: {tmp_path}/edges.csv: no such file" in process.stdout


def test_stored_schema_is_current():
    assert build_config_schema() == SCHEMA, "run `make schema`"


@pytest.mark.parametrize(
    "name", ["config", "workflow/configs/released", "workflow/configs/paper", "workflow/configs/table1"]
)
def test_shipped_config_passes_schema_and_models(name):
    text = (ROOT / f"{name}.yaml").read_text()
    jsonschema.validate(yaml.safe_load(text), SCHEMA)
    assert check_overlay(text).corpora == yaml.safe_load(text)["corpora"]


def test_config_yaml_shows_the_defaults_of_the_models():
    config = check_overlay("{}")
    required = config.model_dump(include={"corpora", "networks", "corpus_settings", "network_settings"})
    assert WorkflowConfig(**required) == config


@pytest.mark.parametrize(
    "definition",
    [
        'def scan(corpus, order=2, *, min_count=5, cutoff="auto", side=None): "DOC"',
        'class scan:\n "DOC"\n def __init__(self, order=2, min_count=5, cutoff="auto", side=None): ...',
        'class scan:\n "DOC"\n min_count: int = 5\n cutoff: Any = "auto"\n side: Any = None',
    ],
    ids=["function", "estimator", "dataclass"],
)
def test_documented_parameter_becomes_command_option_and_config_key(definition, tmp_path):
    docstring = """Scan.

    Parameters
    ----------
    min_count : int, default 5
        The smallest
        count.
    cutoff : float or "auto"
    side : {"low", "high"}, optional
    """
    (tmp_path / "scan.py").write_text(definition.replace('"DOC"', repr(docstring)))
    ScanOptions = derive_settings("ScanOptions", f"{tmp_path}/scan.py:scan", exclude=["order"])
    assert ScanOptions().model_dump() == {"min_count": 5, "cutoff": "auto", "side": None}
    with pytest.raises(ValueError, match="'low' or 'high'"):
        ScanOptions(side="both")

    app = App()

    @app.register_command("scan")
    def print_options(options: ScanOptions):
        print(options.model_dump())

    assert "The smallest count. Default: 5." in CliRunner().invoke(app, "--help").output
    result = CliRunner().invoke(app, "--min-count 7 --cutoff 0.5 --side low")
    assert result.output == "{'min_count': 7, 'cutoff': 0.5, 'side': 'low'}\n"


def test_derived_option_has_the_range_of_the_library():
    with pytest.raises(InputError, match=r"config: fit: max_iter must be an int in \[1, .*; got 0"):
        check_overlay("fit: {max_iter: 0}")

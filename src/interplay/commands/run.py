"""`interplay run`: the packaged workflow, on one table."""

import re
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from interplay.commands.app import Fields
from interplay.commands.table_input import DataPath, ReadOptions
from interplay.runtime.errors import InputError
from interplay.settings.options import (
    BlendOptions,
    CorpusOptions,
    EMSettings,
    InteractionOptions,
    ModelOptions,
    RunOptions,
    StudyOptions,
)
from interplay.settings.tables import TableOptions

CONFIG_FILE = "interplay.yaml"


def run_study(
    data: DataPath,
    out: Annotated[
        Path, Option(help="The directory for report.html, the model and the tables.", show_default=False)
    ],
    read_options: ReadOptions,
    corpus_options: CorpusOptions,
    model_options: Annotated[ModelOptions, Fields(include=["order"])],
    interaction_options: InteractionOptions,
    blend_options: BlendOptions,
    em_settings: EMSettings,
    study_options: StudyOptions,
    run_options: RunOptions,
) -> None:
    """Run the whole study on a table, and write a report. Run it again to resume."""
    from interplay.commands.workflow import check_platform, lock_directory, run_workflow
    from interplay.io.outputs import check_writable_directory
    from interplay.runtime.resources import get_thread_count

    check_platform()
    if not data.exists():
        raise InputError(f"{data}: no such file")
    out = out.absolute()
    check_writable_directory(out)
    cluster_names = study_options.cluster_names
    corpus_settings = {
        "source": _describe_source(data, read_options, run_options.seed),
        "min_input_count": corpus_options.min_count,
        "min_output_count": corpus_options.min_count,
        "max_message_length": corpus_options.max_message_length,
        "cluster_names": cluster_names and str(Path(cluster_names).absolute()),
    }
    with lock_directory(out):
        name = choose_corpus_name(data, out)
        config = {
            "results": str(out),
            "seed": run_options.seed,
            "corpora": [name],
            "networks": [],
            "split": {"by": corpus_options.by},
            "fit": {
                "clusters": study_options.clusters or "auto",
                "orders": list(range(2, model_options.order + 1)),
                **em_settings.model_dump(),
            },
            "blend": blend_options.model_dump(),
            "interactions": interaction_options.model_dump(),
            "full_analysis": study_options.full_analysis,
            "corpus_settings": {name: corpus_settings},
        }
        _write_config(out / CONFIG_FILE, config, data)
        core_count = get_thread_count(run_options.cores)
        raise Exit(run_workflow(out, ["--cores", str(core_count), "--configfile", str(out / CONFIG_FILE)]))


def choose_corpus_name(data: Path, out: Path) -> str:
    """Name the corpus after its file, with a suffix if `out` has a directory of the user's by that name."""
    from interplay.workflow.output_guard import OutputGuard

    guard = OutputGuard(out)
    stem = re.sub(r"\W+", "_", data.name.split(".")[0]) or "data"
    names = chain([stem, f"{stem}_results"], (f"{stem}_results_{index}" for index in count(2)))
    return next(name for name in names if guard.is_available_section(name))


def _describe_source(data: Path, read_options: TableOptions, seed: int) -> dict[str, Any]:
    """The source's settings, with absolute paths, since the workflow runs in the output directory."""
    options = read_options.to_arguments()
    paths = {key: str(Path(value).absolute()) for key, value in options.items() if key.endswith("_file")}
    return {"kind": "table", "path": str(data.absolute()), "seed": seed, **options, **paths}


def _write_config(path: Path, config: dict[str, Any], data: Path) -> None:
    import yaml

    from interplay.workflow.output_guard import OutputGuard

    guard = OutputGuard(path.parent)
    guard.input_paths.add(data.resolve())
    guard.write_text(path, yaml.safe_dump(config, allow_unicode=True, sort_keys=False))

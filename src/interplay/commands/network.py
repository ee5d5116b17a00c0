"""`interplay network`: SPIN on a user's own tables."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from interplay.commands.app import App, Fields
from interplay.io.outputs import check_output_path, guard_table_output
from interplay.runtime.errors import InputError
from interplay.runtime.parameters import check_parameters
from interplay.settings.networks import (
    DEFAULT_MODELS,
    EVALUATION_CONSTRAINTS,
    FoldSettings,
    NetworkReadOptions,
    SpinSettings,
)
from interplay.settings.options import RunOptions

if TYPE_CHECKING:
    import pandas as pd

app = App("Predict which part of a network responds to an action (SPIN).")
logger = logging.getLogger("interplay")

EdgesPath = Annotated[Path, Argument(help="A table of source and target.")]
EventsPath = Annotated[Path, Argument(help="A table of action, node and time.")]
FeaturesPath = Annotated[Path | None, Argument(help="A table of action and text, or of action and numbers.")]
TablePath = Annotated[Path | None, Option(help="A TSV or CSV file, instead of standard output.")]
SeedOption = Annotated[RunOptions, Fields(include=["seed"])]


@app.register_command("fit")
def fit_model(
    edges: EdgesPath,
    events: EventsPath,
    features: FeaturesPath = None,
    *,
    out: Annotated[Path, Option(help="The model file, such as model.npz.")],
    read_options: NetworkReadOptions,
    spin_settings: SpinSettings,
    run_options: SeedOption,
) -> None:
    """Learn from observed responses, and save the model."""
    from interplay.networks import read_network

    check_parameters(EVALUATION_CONSTRAINTS, seed=run_options.seed)
    check_output_path(out, [edges, events, features])
    data = read_network(edges, events, features, **read_options.model_dump())
    from interplay.networks import fit_spin

    model = fit_spin(data, random_state=run_options.seed, **spin_settings.model_dump())
    model.save(out)
    settings = ", ".join(f"{name} {value:g}" for name, value in model.settings_.items())
    logger.info("Chose %s. Relative duality gap %.3f. Wrote %s", settings, model.duality_gap_, out)


@app.register_command("predict")
def predict_responses(
    model: Annotated[Path, Argument(help="A file from `interplay network fit`.")],
    features: FeaturesPath = None,
    *,
    text: Annotated[
        list[str] | None, Option(help="An action's text, instead of a table. Repeatable.")
    ] = None,
    out: TablePath = None,
    read_options: Annotated[
        NetworkReadOptions, Fields(include=["action_column", "text_column", "merge_labels", "encoding"])
    ],
) -> None:
    """List which nodes respond to each action, in what order, and after which neighbour."""
    import pandas as pd

    from interplay.io.storage import read_tag
    from interplay.networks.estimator import load_spin
    from interplay.networks.reading import read_features
    from interplay.networks.storage import SPIN_FORMAT

    with guard_table_output(out, [model, features]):
        if (tag := read_tag(model)) != SPIN_FORMAT.tag:
            raise InputError(f"{model}: expected a SPIN model; got {tag} (see `interplay predict`)")
        spin = load_spin(model)
        if (features and text) or (spin.n_features_in_ and not (features or text)):
            raise InputError(f"give either FEATURES or --text; got {'both' if text else 'neither'}")
        actions = pd.Series(text, index=text).drop_duplicates() if text else None
        if features:
            actions = read_features(
                features, read_options, None if spin.encoder_.is_text else spin.encoder_.names
            )
        responses = spin.predict_response(actions)
        if spin.encoder_.is_text:
            word_counts = spin.encoder_.transform(actions).count_nonzero(axis=1) - 1
            if not word_counts.all():
                logger.warning("Actions with no word that the model knows: %d", (word_counts == 0).sum())
        n_actions = 1 if actions is None else len(actions)
        if empty_count := n_actions - responses["action"].nunique():
            logger.info("Actions to which no node is predicted to respond: %d", empty_count)
        _write_table(responses, out)


@app.register_command("rank")
def rank_arcs(
    edges: EdgesPath,
    events: EventsPath,
    *,
    out: TablePath = None,
    read_options: Annotated[NetworkReadOptions, Fields(exclude=["text_column"])],
    run_options: SeedOption,
) -> None:
    """Rank the arcs by influence, with SPIN and three baselines."""
    from interplay.networks import read_network

    check_parameters(EVALUATION_CONSTRAINTS, seed=run_options.seed)
    with guard_table_output(out, [edges, events]):
        data = read_network(edges, events, **read_options.model_dump())
        from interplay.networks.study import tabulate_ranking

        _write_table(tabulate_ranking(data, run_options.seed)["ranking"], out)


@app.register_command("evaluate")
def evaluate_models(
    edges: EdgesPath,
    events: EventsPath,
    features: FeaturesPath = None,
    *,
    out: Annotated[Path, Option(help="A directory for the report, the tables and the model.")],
    model: Annotated[
        list[str] | None,
        Option(help="A model to compare SPIN with, such as ridge or spin_sdp. Repeatable; seven by default."),
    ] = None,
    fold_settings: FoldSettings,
    read_options: NetworkReadOptions,
    spin_settings: SpinSettings,
    run_options: Annotated[RunOptions, Fields(include=["seed", "cores"])],
) -> None:
    """Cross-validate SPIN beside a shuffled graph and the baselines, and write a report."""
    from interplay.commands.network_output import check_study_directory, write_network_study
    from interplay.networks import read_network

    check_parameters(EVALUATION_CONSTRAINTS, seed=run_options.seed)
    input_paths = [edges, events, features]
    check_study_directory(out, input_paths)
    data = read_network(edges, events, features, **read_options.model_dump())
    from interplay.networks import evaluate_network

    study = evaluate_network(
        data,
        model or DEFAULT_MODELS,
        folds=fold_settings.folds,
        random_state=run_options.seed,
        n_jobs=run_options.cores,
        **spin_settings.model_dump(),
    )
    print(write_network_study(study, out, input_paths))
    print(f"Report: {out / 'report.html'}")


def _write_table(table: "pd.DataFrame", path: Path | None) -> None:
    from interplay.io.results import escape_formulas, write_result

    if path:
        write_result(path, table)
    else:
        escape_formulas(table).to_csv(sys.stdout, sep="\t", index=False, float_format="%.8g")

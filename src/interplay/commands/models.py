"""The commands that fit, query and evaluate a model."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

from typer import Argument, Option

from interplay.commands.app import Fields
from interplay.commands.table_input import DataPath, ReadOptions, list_input_paths, read_filtered_corpus
from interplay.io.outputs import check_output_path, guard_table_output
from interplay.runtime.errors import InputError
from interplay.settings.options import BlendOptions, CorpusOptions, ModelOptions, RunOptions
from interplay.settings.tables import TableOptions

if TYPE_CHECKING:
    from interplay.mixin import LabelPredictorMixin

ModelPath = Annotated[Path, Argument(help="A saved model, such as model.npz.", show_default=False)]
OutputCount = Annotated[int, Option(min=1, help="How many outputs to list.")]
TablePath = Annotated[Path | None, Option(help="Write the table here, as .tsv or .csv.", show_default=False)]
_ANSWER_FIELDS = ["outputs", "count", "fill_down", "output_separator", "answers_file", "labels_file"]
MessageOptions = Annotated[TableOptions, Fields(exclude=[*_ANSWER_FIELDS, "seed", "merge_labels", "ordered"])]


def fit_model(
    data: DataPath,
    model_options: ModelOptions,
    blend_options: BlendOptions,
    corpus_options: CorpusOptions,
    run_options: RunOptions,
    read_options: ReadOptions,
    out: Annotated[Path, Option(help="Where to save the model.", show_default=False)],
) -> None:
    """Fit the best blend of predictors on all of a table, and save it."""
    check_output_path(out, list_input_paths(data, read_options))
    corpus = read_filtered_corpus(data, read_options, corpus_options, run_options.seed)

    from interplay.prediction.blend import Blend

    blend = Blend(
        model_options.order,
        model_options.clusters,
        run_options.seed,
        n_jobs=run_options.cores,
        **blend_options.model_dump(),
    )
    blend.fit(corpus).save(out)
    print(f"Wrote {out}, which mixes:")
    for title, weight in blend.weights_.items():
        print(f"{weight:5.0%} {title}")


def predict_outputs(
    model: ModelPath,
    read_options: MessageOptions,
    labels: Annotated[
        list[str] | None, Argument(help="The inputs of one message.", show_default=False)
    ] = None,
    top: OutputCount = 10,
    exclude_inputs: Annotated[
        bool, Option("--exclude-inputs", help="Leave out the outputs that are in the message already.")
    ] = False,
    file: Annotated[
        Path | None,
        Option(help="A table of messages, read as the training table was by default.", show_default=False),
    ] = None,
    out: TablePath = None,
) -> None:
    """List the most probable outputs of one message, or of each row of a file."""
    from interplay.io.results import choose_separator, write_result
    from interplay.prediction.streaming import write_predictions
    from interplay.sources.tables import iterate_messages

    if bool(labels) == bool(file):
        raise InputError("give either the inputs of one message, or --file")
    predictor = _load_predictor(model)
    if labels and len(labels) == 1 and labels[0] not in predictor.inputs_ and _is_file(labels[0]):
        file = Path(labels[0])
    with guard_table_output(out, [model, file]):
        if file:
            chunks = iterate_messages(
                file, predictor.schema_, predictor.inputs_, **read_options.to_arguments()
            )
            with _open_output(out) as stream:
                write_predictions(predictor, chunks, stream, choose_separator(out), top, exclude_inputs)
        else:
            ranking = predictor.top([labels], top, exclude_inputs=exclude_inputs).drop(columns="row")
            if out:
                write_result(out, ranking)
            else:
                for row in ranking.itertuples():
                    print(f"{row.probability:.4f}  {row.output}")
    if out:
        print(f"Wrote {out}")


def explain_prediction(
    model: ModelPath,
    labels: Annotated[list[str], Argument(help="The inputs of one message.")],
    top: OutputCount = 5,
) -> None:
    """Show each input alone, the combination, the clusters at work and the data behind them."""
    predictor = _load_predictor(model)
    if not hasattr(predictor, "explain"):
        raise InputError(f"{model}: a bare block model; explain needs the model.npz that fit or run saves")
    print(predictor.explain(labels, top))


def score_model(model: ModelPath, data: DataPath, read_options: ReadOptions, out: TablePath = None) -> None:
    """Score a model beside its baselines on a test table, read as the training table was by default."""
    from interplay.evaluation.scoring import COUNT_COLUMNS, compute_calibration, evaluate_model
    from interplay.io.results import write_result
    from interplay.sources.tables import read_corpus

    with guard_table_output(out, [model, *list_input_paths(data, read_options)]):
        predictor = _load_predictor(model)
        corpus = read_corpus(data, schema=predictor.schema_, **read_options.to_arguments())
        scores, calibration = evaluate_model(predictor, corpus), compute_calibration(predictor, corpus)
        if out:
            write_result(out, scores)
    metrics = scores.drop(columns=COUNT_COLUMNS).set_index("model").rename_axis(None)
    print(metrics.to_string(float_format="{:.4f}".format), end="\n\n")
    for column in COUNT_COLUMNS:
        print(f"{column.replace('_', ' ').capitalize()}: {scores[column].iloc[0]:,}")
    if len(calibration):
        print("\nCalibration", calibration.to_string(index=False, float_format="{:.4f}".format), sep="\n")
    if out:
        print(f"Wrote {out}")


def _load_predictor(path: Path) -> "LabelPredictorMixin":
    from interplay.io.storage import read_tag
    from interplay.loading import load
    from interplay.mixin import LabelPredictorMixin
    from interplay.prediction.fitted import BLEND_FORMAT, FittedBlend

    model = FittedBlend.load(path) if read_tag(path) == BLEND_FORMAT.tag else load(path)
    if not isinstance(model, LabelPredictorMixin):
        raise InputError(f"{path}: a model of a network; see `interplay network predict`")
    return model


def _is_file(label: str) -> bool:
    try:
        return Path(label).is_file()
    except OSError:  # The label is too long for a file name.
        return False


@contextmanager
def _open_output(path: Path | None) -> Iterator[BinaryIO]:
    from interplay.io.files import write_atomically

    if path is None:
        yield sys.stdout.buffer
    else:
        with write_atomically(path) as temporary, temporary.open("wb") as stream:
            yield stream

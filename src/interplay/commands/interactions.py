"""The commands that test for interactions, and estimate one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from interplay.commands.table_input import DataPath, ReadOptions, list_input_paths, read_filtered_corpus
from interplay.io.outputs import guard_table_output
from interplay.settings.options import (
    CorpusOptions,
    EstimateOptions,
    InteractionOptions,
    ModelOptions,
    RunOptions,
)

if TYPE_CHECKING:
    from interplay.interactions.result import InteractionResult

PRINTED_COMBINATIONS, PRINTED_COLUMN_SETS = 15, 5
OUT_HELP = "Write the ranked combinations of every tested order to this .tsv or .csv file."


def run_interaction_test(
    data: DataPath,
    interaction_options: InteractionOptions,
    model_options: ModelOptions,
    corpus_options: CorpusOptions,
    run_options: RunOptions,
    read_options: ReadOptions,
    out: Annotated[Path | None, Option(help=OUT_HELP, show_default=False)] = None,
) -> None:
    """Test whether combinations matter in a table, and list those that do."""
    import pandas as pd

    from interplay.interactions.significance import interaction_test
    from interplay.io.results import write_result

    with guard_table_output(out, list_input_paths(data, read_options)):
        result = interaction_test(
            read_filtered_corpus(data, read_options, corpus_options, run_options.seed),
            model_options.order,
            n_clusters=model_options.clusters,
            n_jobs=run_options.cores,
            random_state=run_options.seed,
            **interaction_options.model_dump(),
        )
        results = result.list_orders()
        print("\n\n".join(map(format_result, results)))
        if notes := dict.fromkeys(note for item in results for note in item.notes):
            print("", *notes, sep="\n")
        if out:
            table = pd.concat([item.combinations for item in results], ignore_index=True)
            table = table[list(result.combinations)]  # The highest order has every column.
            table.insert(table.columns.get_loc("estimate"), "lift", table["observed"] / table["expected"])
            write_result(out, table)
            print(f"Wrote {out}")


def estimate_effect(
    data: DataPath,
    labels: Annotated[list[str], Argument(help="The 2 to 4 inputs of the combination.", show_default=False)],
    corpus_options: CorpusOptions,
    read_options: ReadOptions,
    estimate_options: EstimateOptions,
    out: Annotated[
        Path | None, Option(help="Write the table of effects here, as .tsv or .csv.", show_default=False)
    ] = None,
) -> None:
    """Estimate one combination's interaction on each scale, with intervals and p-values."""
    from interplay.interactions.estimates import estimate_interaction
    from interplay.io.results import write_result

    with guard_table_output(out, list_input_paths(data, read_options)):
        corpus = read_filtered_corpus(data, read_options, corpus_options)
        effect = estimate_interaction(corpus, labels, **estimate_options.model_dump())
        print(effect.summary())
        if out:
            write_result(out, effect.effects.reset_index())
            print(f"Wrote {out}")


def format_result(result: "InteractionResult") -> str:
    """Format one order's verdict, its findings and its significant sets of columns."""
    from interplay.interactions.result import FINDING_Q_VALUE, ORDER_TITLES

    lines = [
        repr(result),
        f"Rows of {ORDER_TITLES[result.order]} at q < {FINDING_Q_VALUE}: {len(result.findings):,}",
    ]
    significant_columns = result.columns[result.columns["q_value"] < FINDING_Q_VALUE]
    for table in (result.findings.head(PRINTED_COMBINATIONS), significant_columns.head(PRINTED_COLUMN_SETS)):
        if len(table):
            lines.append(table.drop(columns="p_value").to_string(index=False, float_format="{:.3g}".format))
    return "\n".join(lines)

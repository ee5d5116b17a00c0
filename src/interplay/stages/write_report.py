"""Write the page, the tables for readers as TSV and LaTeX, and the summary that ends a run."""

from pathlib import Path

from interplay.io.files import read_json, write_text
from interplay.report.findings import format_run_summary
from interplay.report.page import write_run_report
from interplay.workflow.results_view import copy_atomically, open_results_view

EXAMPLE_NOTE = (
    "That was a synthetic example. For the real study, on the data that the papers' authors released:\n"
    "  .venv/bin/snakemake --cores all --configfile workflow/configs/released.yaml"
)


def write_report(
    results: Path, files: list[Path], provenance: Path, page: Path, summary: Path, table_root: Path
) -> None:
    record = read_json(provenance)
    corpora, settings = record["config"]["corpora"], record["config"]["corpus_settings"]
    with open_results_view(results, files) as view:
        write_run_report(view / page.name, record, table_root)
        copy_atomically(view / page.name, page)
        paragraphs = [format_run_summary(view / name) for name in corpora]
    if corpora == ["example"] and settings["example"]["source"]["kind"] == "planted":
        paragraphs.append(EXAMPLE_NOTE)
    write_text(summary, "\n\n".join(paragraphs))

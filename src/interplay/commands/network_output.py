"""The output directory of `interplay network evaluate`, in which only Interplay's own files are replaced."""

import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from interplay.io.files import write_atomically
from interplay.io.outputs import InputPaths, check_output_path, record_output
from interplay.report.catalog import NETWORK_FIGURES
from interplay.settings.networks import STUDY_FILES

if TYPE_CHECKING:
    from interplay.networks.study import NetworkStudy

REPORT_TABLES = ("table1", "table2", "inference", "differences")
OUTPUT_FILES = (
    *STUDY_FILES,
    *(f"figures/{name}{suffix}" for name in NETWORK_FIGURES for suffix in (".png", ".pdf")),
    *(f"tables/{name}{suffix}" for name in REPORT_TABLES for suffix in (".tsv", ".tex")),
    "report.html",
)


def check_study_directory(directory: Path, input_paths: InputPaths) -> None:
    """Refuse a directory that is not writable, or in which a result would replace another program's file."""
    for name in OUTPUT_FILES:
        check_output_path(directory / name, input_paths)


def write_network_study(study: "NetworkStudy", directory: Path, input_paths: InputPaths) -> str:
    """Write the results, figures and report.html to `directory`; return the scores and findings as text."""
    from interplay.report.network_figures import draw_network_figures
    from interplay.report.network_results import NetworkResults, describe_network
    from interplay.report.network_tables import format_scores
    from interplay.report.page import write_network_report

    with tempfile.TemporaryDirectory() as temporary_directory:
        staging_directory = Path(temporary_directory, directory.resolve().name or "network")
        study.save(staging_directory)
        draw_network_figures(staging_directory)
        write_network_report(staging_directory)
        check_study_directory(directory, input_paths)  # A file may have been edited during the run.
        for name in OUTPUT_FILES:
            if not (staging_directory / name).exists():  # An earlier study's table would be stale.
                (directory / name).unlink(missing_ok=True)
                continue
            with write_atomically(directory / name) as temporary_path:
                shutil.copyfile(staging_directory / name, temporary_path)
            record_output(directory / name)
        results = NetworkResults(staging_directory)
        return "\n".join([format_scores(results), "", *describe_network(results)])

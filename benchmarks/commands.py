"""Time each feature through each interface on each table, beside the first release.

    python benchmarks/commands.py                    the commands on the small table
    python benchmarks/commands.py 'run/.*/rows_1'    the rows whose FEATURE/INTERFACE/TABLE matches a pattern
    python benchmarks/commands.py --list .           every row's name

Each row is a new process, so its time includes the imports. Compiled code is cached beforehand. The tables
are synthetic; the `released` rows need INTERPLAY_DATA or a connection, and take many minutes.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from inputs import NETWORKS, SOURCE_FACTORS, SOURCES, TABLES, write_network
from timing import get_baseline_source

CURRENT_SOURCE = Path(__file__).parents[1] / "src"
DEFAULT_PATTERN = "command/rows_1000$"
PREDICTION_ROW_COUNT = 200_000
# A child's peak memory starts at its parent's, so a small process starts each command.
MEASURING_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Row:
    """One measurement. `arguments` go to Python, after `Release.format_arguments` fills in their fields."""

    feature: str
    interface: str
    arguments: str
    needs_model: bool = False
    in_baseline: bool = True
    table: str = ""

    @property
    def name(self):
        return f"{self.feature}/{self.interface}/{self.table}"


def call_library(statement):
    return f"-c \"import interplay as ip; corpus = ip.read_corpus('table.csv', {{keywords}}); {statement}\""


def call_workflow(arguments):
    return f"-m interplay.commands.workflow --cores all {arguments}"


TABLE_FIT = "-m interplay fit table.csv {options}"
NETWORK_FIT = "-m interplay network fit edges.csv events.csv actions.csv"
TABLE_ROWS = [
    Row("read", "library", call_library("")),
    Row("fit", "library", call_library("ip.fit_blend(corpus)")),
    Row("fit", "command", f"{TABLE_FIT} --out out/model.npz"),
    Row("block_model", "library", call_library("ip.IMMSBM(12).fit(corpus)")),
    Row("select", "library", call_library("ip.select_n_clusters(corpus)"), in_baseline=False),
    Row("predict", "library", call_library("ip.load('model.npz').predict(corpus)"), needs_model=True),
    Row("predict", "command", "-m interplay predict model.npz {labels}", needs_model=True),
    Row(
        "predict_file",
        "command",
        "-m interplay predict model.npz --file large.csv {inputs} --out out/p.tsv",
        needs_model=True,
    ),
    Row("explain", "command", "-m interplay explain model.npz {labels}", needs_model=True),
    Row("evaluate", "library", call_library("ip.evaluate_model(ip.load('model.npz'), corpus)"), True, False),
    Row("evaluate", "command", "-m interplay evaluate model.npz table.csv {options}", True, False),
    Row("scan", "library", call_library("ip.scan_interactions(corpus)"), in_baseline=False),
    Row("test", "library", call_library("ip.interaction_test(corpus).gain")),
    Row("test", "command", "-m interplay test table.csv {options}"),
    Row(
        "estimate",
        "command",
        "-m interplay estimate table.csv {labels} {options} --output {output}",
        in_baseline=False,
    ),
    Row("run", "workflow", "-m interplay run table.csv {options} --out out"),
]
NETWORK_ROWS = [
    Row("network_fit", "command", f"{NETWORK_FIT} --out out/model.npz"),
    Row(
        "network_predict",
        "command",
        "-m interplay network predict model.npz actions.csv --out out/p.tsv",
        True,
    ),
    Row("network_rank", "command", "-m interplay network rank edges.csv events.csv --out out/ranking.tsv"),
    Row(
        "network_evaluate",
        "command",
        "-m interplay network evaluate edges.csv events.csv actions.csv --out out",
        in_baseline=False,
    ),
]
RELEASED = "--configfile {home}/workflow/configs/released.yaml --config results=out"
ROWS = [
    *(replace(row, table=table) for table in TABLES for row in TABLE_ROWS),
    *(replace(row, table=table) for table in NETWORKS for row in NETWORK_ROWS),
    *(
        Row(
            f"acquire_{source}",
            "command",
            f"-m interplay acquire {source} {arguments} --downloads out/downloads --out out/corpus.parquet",
            table=f"{source}_{size}",
        )
        for source, (_, arguments) in SOURCES.items()
        for size in SOURCE_FACTORS
    ),
    Row("help", "command", "-m interplay --help", table="rows_1000"),
    Row("default", "workflow", call_workflow("--config results=out"), table="example"),
    Row("networks", "workflow", call_workflow("networks --config results=out"), table="example"),
    Row(
        "spotify",
        "workflow",
        call_workflow(f"{RELEASED} corpora=[spotify_released] networks=[]"),
        table="released",
    ),
    Row("networks", "workflow", call_workflow(f"{RELEASED} corpora=[]"), table="released"),
]
SMALL_EXAMPLE = """
fit: {clusters: [2, 12], restarts: 2}
corpus_settings: {example: {source: {records: 300}}}
network_settings: {example_network: {source: {nodes: 10, actions: 40}, folds: 2}}
"""


@cache
def generate_table(name):
    return TABLES[name].generate()


class Release:
    """Runs rows with the package in `source`, in a directory for each table."""

    def __init__(self, source, directory):
        self.source, self.directory = source, directory
        self.environment = os.environ | {"PYTHONPATH": str(source)}
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)
        self.warm_features = set()

    def measure_row(self, row):
        """The seconds of one command, and the peak megabytes of its largest process."""
        if (row.feature, row.interface) not in self.warm_features:
            self.warm_features.add((row.feature, row.interface))
            self.warm_up(row)
        return self.run_row(row)

    def warm_up(self, row):
        if row.feature.startswith("acquire"):
            self.run_row(replace(row, table=row.table.replace("large", "small")))
            return
        if row.table in NETWORKS:
            self.run_row(replace(row, table="network"))
            return
        if row.table in TABLES:
            self.run_row(
                replace(
                    row, table="rows_1000", arguments=row.arguments + " --clusters 2" * (row.feature == "run")
                )
            )
            return
        overlay = self.prepare_directory(row) / "small.yaml"
        overlay.write_text(SMALL_EXAMPLE)
        self.run_row(replace(row, arguments=call_workflow(f"--configfile {overlay} --config results=out")))

    def prepare_directory(self, row):
        directory = self.directory / row.table
        for name in ("out", ".snakemake"):
            shutil.rmtree(directory / name, ignore_errors=True)
        directory.mkdir(parents=True, exist_ok=True)
        if row.table in TABLES and not (directory / "table.csv").exists():
            generate_table(row.table).to_csv(directory / "table.csv", index=False)
        if row.table in NETWORKS and not (directory / "actions.csv").exists():
            write_network(directory, *NETWORKS[row.table])
        if row.feature.startswith("acquire") and not any(directory.iterdir()):
            source, size = row.table.split("_")
            SOURCES[source][0](directory, SOURCE_FACTORS[size])
        if "large.csv" in row.arguments and not (directory / "large.csv").exists():
            messages = generate_table(row.table).drop(columns="outputs")
            messages.sample(PREDICTION_ROW_COUNT, replace=True, random_state=0).to_csv(
                directory / "large.csv", index=False
            )
        if row.needs_model and not (directory / "model.npz").exists():
            command = NETWORK_FIT if row.table in NETWORKS else TABLE_FIT
            self.run_row(Row("fit", "command", f"{command} --out model.npz", table=row.table))
        return directory

    def format_arguments(self, row):
        fields = {"home": self.source.parent}
        if table := TABLES.get(row.table):
            options = dict(table.read_options)
            # The first release does not put the column's name before a category.
            labels = table.labels if self.source == CURRENT_SOURCE else re.sub(r"\w+=", "", table.labels)
            fields |= {
                "options": " ".join(f"--{key} '{value}'" for key, value in options.items()),
                "keywords": ", ".join(f"{key}='{value}'" for key, value in options.items()),
                "inputs": f"--inputs '{options.get('inputs', 'inputs')}'",
                "labels": labels,
                "output": generate_table(row.table)["outputs"].str.split("; ").str[0].mode()[0],
            }
        return shlex.split(row.arguments.format(**fields))

    def run_row(self, row):
        directory = self.prepare_directory(row)
        command = [sys.executable, "-c", MEASURING_SCRIPT, sys.executable, *self.format_arguments(row)]
        process = subprocess.run(command, cwd=directory, env=self.environment, capture_output=True, text=True)
        if process.returncode:
            raise RuntimeError(f"{row.name} failed with {self.source}:\n{process.stderr[-2000:]}")
        seconds, max_rss = map(float, process.stdout.split())
        return seconds, max_rss / (2**20 if sys.platform == "darwin" else 2**10)


def format_row(row, current, baseline):
    seconds, megabytes = current.measure_row(row)
    baseline_cells = ["", "", ""]
    if baseline and row.in_baseline:
        try:
            baseline_seconds, baseline_megabytes = baseline.measure_row(row)
            baseline_cells = [
                f"{baseline_seconds:.1f}",
                f"{baseline_megabytes:.0f}",
                f"{baseline_seconds / seconds:.1f}",
            ]
        except RuntimeError:
            baseline_cells[0] = "fails"
    cells = [row.feature, row.interface, row.table, f"{seconds:.1f}", f"{megabytes:.0f}", *baseline_cells]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=[DEFAULT_PATTERN], help="regular expressions")
    parser.add_argument("--list", action="store_true", help="print the names of the rows, and run none")
    parser.add_argument("--no-baseline", action="store_true", help="leave out the first release")
    parser.add_argument("--keep", type=Path, help="a directory in which to leave each table's last results")
    options = parser.parse_args()
    rows = [row for row in ROWS if any(re.search(pattern, row.name) for pattern in options.patterns)]
    if options.list:
        print(*(row.name for row in rows), sep="\n")
        return
    print("| Feature | Interface | Table | Seconds | MB | 0.1.0: seconds | 0.1.0: MB | Speed-up |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        directory = (options.keep or Path(name)).resolve()
        current = Release(CURRENT_SOURCE, directory / "current")
        baseline = None if options.no_baseline else Release(get_baseline_source(), directory / "baseline")
        for row in rows:
            print(format_row(row, current, baseline), flush=True)


if __name__ == "__main__":
    main()

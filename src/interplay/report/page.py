"""The report: one page that holds its own data, figures, styles and script."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from interplay.io.files import write_text
from interplay.report import corpus_tables
from interplay.report.charts import Chart, build_calibration_scatter, build_charts, build_published_scatter
from interplay.report.explorer import Explorer, build_explorer
from interplay.report.findings import Findings
from interplay.report.methods import Methods, build_methods
from interplay.report.network_results import NetworkResults, describe_network
from interplay.report.network_tables import build_network_tables
from interplay.report.rendering import render_template
from interplay.report.results import CorpusResults, Results
from interplay.report.table import Table


@dataclass(frozen=True)
class Section:
    """The part of the page on one corpus or network."""

    results: Results
    #: The headline and the sentences that open a page of several sections.
    findings: list[Any]
    tables: dict[str, Table]
    table_directory: Path


@dataclass(frozen=True)
class CorpusSection(Section):
    """A corpus's section: what templates/corpus.html needs."""

    results: CorpusResults
    overview: Findings
    charts: dict[str, Chart | None]
    explorer: Explorer
    methods: Methods
    #: The text of each subsection.
    paragraphs: dict[str, str]


def write_run_report(path: Path, provenance: dict[str, Any], table_root: Path | None = None) -> None:
    """Write the page of a run, and each of its tables as TSV and LaTeX.

    Parameters
    ----------
    path : Path
        The page. The directory of each corpus and network lies beside it.
    provenance : dict
        The content of provenance.json.
    table_root : Path, optional
        The tables go to `table_root`/NAME/tables. The default is the directory of `path`.
    """
    config, root = provenance["config"], path.parent
    table_root = table_root or root
    corpora = [
        _build_corpus_section(root / name, table_root / name / "tables", provenance)
        for name in config["corpora"]
    ]
    networks = [
        _build_network_section(root / name, table_root / name / "tables") for name in config["networks"]
    ]
    _write_page(path, corpora, networks, provenance)


def write_network_report(directory: Path) -> None:
    """Write report.html and tables/ in the `directory` of one network study, whose figures are drawn."""
    section = _build_network_section(directory, directory / "tables")
    _write_page(directory / "report.html", [], [section], None)


def _build_corpus_section(
    directory: Path, table_directory: Path, provenance: dict[str, Any]
) -> CorpusSection:
    config = provenance["config"]
    settings = config["corpus_settings"][directory.name]
    results = CorpusResults(directory, settings["paper"], settings["source"]["kind"])
    overview = Findings.from_scan(results.scan)
    findings: list[Any] = [overview.headline, " ".join([*overview.verdicts, overview.scale])]
    findings += [sentence for _, sentence in overview.strongest[:1]]
    tables, charts = corpus_tables.build_corpus_tables(results), build_charts(results.scan)
    charts["calibration"] = build_calibration_scatter(results["calibration"])
    if results.shows_paper:
        from interplay.report.paper_tables import build_paper_tables

        tables |= build_paper_tables(results)
    if results.has_published_estimates:
        charts["published"] = build_published_scatter(results.compare_published())
    criterion = "fixed" if settings.get("clusters") else config["selection"]
    paragraphs = {
        "sizes": " · ".join(corpus_tables.describe_sizes(results)),
        "prediction": corpus_tables.describe_prediction(results),
        "selection": corpus_tables.describe_selection(results, criterion),
        "coverage": corpus_tables.describe_coverage(results),
    }
    methods = build_methods(results, provenance, settings["source"].get("covariates") or [])
    explorer = build_explorer(results.scan)
    return CorpusSection(
        results, findings, tables, table_directory, overview, charts, explorer, methods, paragraphs
    )


def _build_network_section(directory: Path, table_directory: Path) -> Section:
    results = NetworkResults(directory)
    return Section(results, describe_network(results), build_network_tables(results), table_directory)


def _build_comparison_tables(corpora: list[CorpusSection]) -> dict[str, Table]:
    """Tables over the corpora that name a paper, if there are several."""
    paper_results = [section.results for section in corpora if section.results.paper]
    if len(paper_results) < 2:
        return {}
    from interplay.report.paper_tables import build_comparison_tables

    return build_comparison_tables(paper_results)


def _write_page(
    path: Path, corpora: list[CorpusSection], networks: list[Section], provenance: dict[str, Any] | None
) -> None:
    for section in [*corpora, *networks]:
        for name, table in section.tables.items():
            table.save(section.table_directory / name, section.results.title)
    page = render_template(
        "page.html",
        corpora=corpora,
        networks=networks,
        comparison_tables=_build_comparison_tables(corpora),
        provenance=provenance,
    )
    write_text(path, page)

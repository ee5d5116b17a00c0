# The figures, the tables for readers and the page.

from interplay.report.catalog import (
    INTERACTION_FIGURES,
    NETWORK_FIGURES,
    PAPER_FIGURES,
    get_caption_path,
)
from interplay.workflow.monitor import SUMMARY_FILE

NETWORK_FIGURE_FILES = expand(
    f"{NETWORK}/figures/{{name}}.png",
    network=study.networks,
    name=NETWORK_FIGURES,
)


rule figures:
    input:
        corpus_jobs.list_target_files("figures"),
        NETWORK_FIGURE_FILES,


rule report:
    input:
        f"{RESULTS}/report.html",
        f"{RESULTS}/{SUMMARY_FILE}",


rule draw_interaction_figures:
    input:
        tables=[
            *rules.test_interactions.output.tables,
            rules.evaluate_model.output.summary,
        ],
    output:
        [
            report(
                f"{CORPUS}/figures/{name}.png",
                str(get_caption_path(name)),
                "{corpus}",
                labels={"figure": name},
            )
            for name in INTERACTION_FIGURES
        ],
        [f"{CORPUS}/figures/{name}.pdf" for name in INTERACTION_FIGURES],
    log:
        f"{CORPUS}/logs/draw_interaction_figures.log",
    benchmark:
        f"{CORPUS}/benchmarks/draw_interaction_figures.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1000, 10),
        runtime=15,
    params:
        results=lambda wildcards: RESULTS,
        source_kind=lambda wildcards: study.get_source(wildcards.corpus).kind,
        paper=lambda wildcards: corpus_jobs.get_settings(wildcards).paper or [],
    shell:
        "run_stage draw_figures --results {params.results:q} --corpus {wildcards.corpus}"
        " --tables {input.tables:q} --source-kind {params.source_kind} --paper {params.paper}"
        " --figures {output:q} &> {log:q}"


rule draw_paper_figures:
    input:
        tables=lambda wildcards: corpus_jobs.list_tables(wildcards.corpus),
    output:
        [
            report(
                f"{CORPUS}/figures/{name}.png",
                str(get_caption_path(name)),
                "{corpus}",
                labels={"figure": name},
            )
            for name in PAPER_FIGURES
        ],
        [f"{CORPUS}/figures/{name}.pdf" for name in PAPER_FIGURES],
    log:
        f"{CORPUS}/logs/draw_paper_figures.log",
    benchmark:
        f"{CORPUS}/benchmarks/draw_paper_figures.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1000, 10),
        runtime=15,
    params:
        results=lambda wildcards: RESULTS,
        source_kind=lambda wildcards: study.get_source(wildcards.corpus).kind,
        paper=lambda wildcards: corpus_jobs.get_settings(wildcards).paper or [],
    shell:
        "run_stage draw_figures --results {params.results:q} --corpus {wildcards.corpus}"
        " --tables {input.tables:q} --source-kind {params.source_kind} --paper {params.paper}"
        " --figures {output:q} &> {log:q}"


rule draw_network:
    input:
        tables=rules.summarise_network.output.tables,
        summary=rules.summarise_network.output.summary,
    output:
        [
            report(
                f"{NETWORK}/figures/{name}.png",
                str(get_caption_path(name)),
                "{network}",
                labels={"figure": name},
            )
            for name in NETWORK_FIGURES
        ],
        [f"{NETWORK}/figures/{name}.pdf" for name in NETWORK_FIGURES],
    log:
        f"{NETWORK}/logs/draw_network.log",
    benchmark:
        f"{NETWORK}/benchmarks/draw_network.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1000, 10),
        runtime=15,
    params:
        directory=lambda wildcards, input: Path(input[0]).parent,
    shell:
        "run_stage draw_network --directory {params.directory:q} &> {log:q}"


rule record_provenance:
    input:
        expand(f"{CORPUS}/corpus.parquet", corpus=study.corpora),
        expand(f"{NETWORK}/network.npz", network=study.networks),
        lambda wildcards: corpus_jobs.list_data_files(),
    output:
        provenance=f"{RESULTS}/provenance.json",
    log:
        f"{RESULTS}/logs/record_provenance.log",
    benchmark:
        f"{RESULTS}/benchmarks/record_provenance.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(500),
        runtime=10,
    params:
        config=lambda wildcards: study.model_dump_json(),
        results=lambda wildcards: RESULTS,
    shell:
        "run_stage record_provenance --config {params.config:q} --results {params.results:q}"
        " --data {input:q} --provenance {output.provenance:q} &> {log:q}"


rule write_report:
    input:
        files=[
            *corpus_jobs.list_report_inputs(),
            *rules.networks.input,
            *NETWORK_FIGURE_FILES,
        ],
        provenance=rules.record_provenance.output.provenance,
    output:
        page=report(
            f"{RESULTS}/report.html",
            "../report/page.rst",
            "Report",
            labels={"page": "report"},
        ),
        summary=f"{RESULTS}/{SUMMARY_FILE}",
        tables=[
            directory(f"{STAGED}/{name}/tables")
            for name in study.corpora + study.networks
        ],
    log:
        f"{RESULTS}/logs/write_report.log",
    benchmark:
        f"{RESULTS}/benchmarks/write_report.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1000, 2),
        runtime=15,
    params:
        results=lambda wildcards: RESULTS,
        table_root=lambda wildcards: STAGED,
    shell:
        "run_stage write_report --results {params.results:q} --files {input.files:q}"
        " --provenance {input.provenance:q} --page {output.page:q} --summary {output.summary:q}"
        " --table-root {params.table_root:q} &> {log:q}"

# The paper's sources → {corpus}/corpus.parquet, by the same calls as `interplay acquire`.
# Downloads and the results of slow steps are cached below DOWNLOADS, so a rerun repeats neither.

import atexit

from interplay.sources.requirements import needs_download
from interplay.workflow import source_jobs

SOURCE_CORPORA = study.get_corpora(*source_jobs.SOURCE_KINDS)

if workflow.is_main_process:
    requirement_check = source_jobs.RequirementCheck(workflow, study, not USES_CONDA)
    atexit.register(requirement_check.print_if_dry_run)

    onstart:
        requirement_check.exit_if_missing()


# Reading a released network may download it, and a cluster's nodes may be offline.
if any(
    study.network_settings[name].source.kind == "released" for name in study.networks
):

    localrules:
        prepare_network,


rule acquire:
    input:
        expand(f"{CORPUS}/corpus.parquet", corpus=study.corpora),


rule download_source:
    input:
        files=lambda wildcards: source_jobs.list_source_inputs(study, wildcards.corpus),
    output:
        touch(f"{CORPUS}/logs/download_source.done"),
    log:
        f"{CORPUS}/logs/download_source.log",
    benchmark:
        f"{CORPUS}/benchmarks/download_source.tsv"
    wildcard_constraints:
        corpus=build_name_pattern(SOURCE_CORPORA),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(2000),
        runtime=1440,
    params:
        settings=lambda wildcards: study.get_source(wildcards.corpus).model_dump_json(),
        downloads=lambda wildcards: DOWNLOADS,
    shell:
        "run_stage download_source --settings {params.settings:q} --downloads {params.downloads:q}"
        " 2>&1 | tee {log:q}"


rule build_source:
    input:
        files=rules.download_source.input.files,
        download=branch(
            lambda wildcards: needs_download(study.get_source(wildcards.corpus)),
            rules.download_source.output,
        ),
    output:
        f"{CORPUS}/corpus.parquet",
    log:
        f"{CORPUS}/logs/build_source.log",
    benchmark:
        f"{CORPUS}/benchmarks/build_source.tsv"
    wildcard_constraints:
        corpus=build_name_pattern(SOURCE_CORPORA),
    conda:
        ENVIRONMENT
    threads: lambda wildcards: source_jobs.get_thread_count(study.get_source(wildcards.corpus))
    resources:
        mem_mb=lambda wildcards, threads, attempt: source_jobs.estimate_memory_mb(
            study.get_source(wildcards.corpus), threads, attempt
        ),
        runtime=lambda wildcards: source_jobs.estimate_runtime_minutes(
            study.get_source(wildcards.corpus)
        ),
    params:
        settings=lambda wildcards: study.get_source(wildcards.corpus).model_dump_json(),
        downloads=lambda wildcards: DOWNLOADS,
    shell:
        "run_stage build_source --settings {params.settings:q} --downloads {params.downloads:q}"
        " --out {output:q} --threads {threads} &> {log:q}"

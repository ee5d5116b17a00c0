# Each network leaves its tables, summary.json and model.npz in {network}/; docs/networks.md lists them.

from pathlib import Path

from interplay.settings.networks import STUDY_FILES, STUDY_TABLES
from interplay.workflow.network_jobs import NetworkJobs

NETWORK = f"{RESULTS}/{{network}}"
network_jobs = NetworkJobs(study.network_settings, RESULTS)


rule networks:
    input:
        expand(f"{NETWORK}/{{file}}", network=study.networks, file=STUDY_FILES),


rule prepare_network:
    input:
        tables=network_jobs.list_tables,
    output:
        network=f"{NETWORK}/network.npz",
    log:
        f"{NETWORK}/logs/prepare_network.log",
    benchmark:
        f"{NETWORK}/benchmarks/prepare_network.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1500, 40),
        runtime=20,
    params:
        source=lambda wildcards: network_jobs.get_settings(
            wildcards
        ).source.model_dump_json(),
    shell:
        "run_stage prepare_network --source {params.source:q} --out {output.network:q} &> {log:q}"


# A corpus has the longer chain of jobs, so it goes first.
rule cross_validate_network:
    input:
        network=rules.prepare_network.output.network,
    output:
        scores=f"{NETWORK}/folds/{{models}}.npz",
    log:
        f"{NETWORK}/logs/cross_validate_network.{{models}}.log",
    benchmark:
        f"{NETWORK}/benchmarks/cross_validate_network.{{models}}.tsv"
    wildcard_constraints:
        models=r"[a-z_+]+",
    priority: -2
    conda:
        ENVIRONMENT
    threads: divide_free_cores(workflow)
    resources:
        mem_mb=scale_memory(1500, 100),
        runtime=120,
    params:
        models=network_jobs.list_models,
        spin=network_jobs.dump_spin_settings,
        folds=lambda wildcards: network_jobs.get_settings(wildcards).folds,
        seed=study.seed,
    shell:
        "run_stage cross_validate_network --network {input.network:q} --models {params.models:q}"
        " --spin {params.spin:q} --folds {params.folds} --seed {params.seed} --threads {threads}"
        " --out {output.scores:q} &> {log:q}"


rule summarise_network:
    input:
        network=rules.prepare_network.output.network,
        scores=network_jobs.list_score_files,
    output:
        tables=[f"{NETWORK}/{table}.tsv" for table in STUDY_TABLES],
        summary=f"{NETWORK}/summary.json",
        model=f"{NETWORK}/model.npz",
    log:
        f"{NETWORK}/logs/summarise_network.log",
    benchmark:
        f"{NETWORK}/benchmarks/summarise_network.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1500, 100),
        runtime=60,
    params:
        spin=network_jobs.dump_spin_settings,
        seed=study.seed,
        directory=lambda wildcards, output: Path(output.model).parent,
    shell:
        "run_stage summarise_network --network {input.network:q} --scores {input.scores:q}"
        " --spin {params.spin:q} --seed {params.seed} --directory {params.directory:q} &> {log:q}"

# The sources that are read in one job. Each leaves {corpus}/corpus.parquet.


# A compressed table unpacks to several times its size, and reading takes ten times that.
rule read_table:
    input:
        data=lambda wildcards: require_input_files(
            study.get_source(wildcards.corpus).files
        ),
    output:
        corpus=f"{CORPUS}/corpus.parquet",
    log:
        f"{CORPUS}/logs/read_table.log",
    benchmark:
        f"{CORPUS}/benchmarks/read_table.tsv"
    wildcard_constraints:
        corpus=build_name_pattern(study.get_corpora("table")),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1000, 50),
        runtime=30,
    params:
        source=lambda wildcards: study.get_source(wildcards.corpus).model_dump_json(
            exclude_defaults=True
        ),
    shell:
        "run_stage read_table --source {params.source:q} --corpus {output.corpus:q} &> {log:q}"


rule generate_example:
    output:
        corpus=f"{CORPUS}/corpus.parquet",
    log:
        f"{CORPUS}/logs/generate_example.log",
    benchmark:
        f"{CORPUS}/benchmarks/generate_example.tsv"
    wildcard_constraints:
        corpus=build_name_pattern(study.get_corpora("planted")),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1000),
        runtime=10,
    params:
        records=lambda wildcards: study.get_source(wildcards.corpus).records,
        seed=lambda wildcards: study.get_source(wildcards.corpus).seed,
    shell:
        "run_stage generate_example --records {params.records} --seed {params.seed}"
        " --corpus {output.corpus:q} &> {log:q}"


# Local, since it may download and a cluster's nodes may be offline.
rule read_omicron:
    output:
        corpus=f"{CORPUS}/corpus.parquet",
        published_estimates=f"{CORPUS}/published_estimates.tsv",
    log:
        f"{CORPUS}/logs/read_omicron.log",
    benchmark:
        f"{CORPUS}/benchmarks/read_omicron.tsv"
    wildcard_constraints:
        corpus=build_name_pattern(study.get_corpora("omicron")),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1000),
        runtime=10,
    shell:
        "run_stage read_omicron --corpus {output.corpus:q}"
        " --published-estimates {output.published_estimates:q} &> {log:q}"

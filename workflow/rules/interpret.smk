# The interaction test, and the analysis of the selected block model.


rule interpret:
    input:
        corpus_jobs.list_target_files("interpret"),


rule test_interactions:
    input:
        corpus=f"{CORPUS}/corpus.parquet",
    output:
        tables=[f"{CORPUS}/{name}.tsv" for name in INTERACTION_TABLES],
    log:
        f"{CORPUS}/logs/test_interactions.log",
    benchmark:
        f"{CORPUS}/benchmarks/test_interactions.tsv"
    conda:
        ENVIRONMENT
    threads: divide_free_cores(workflow)
    resources:
        mem_mb=scale_memory(3000, 15),
        runtime=120,
    params:
        thresholds=lambda wildcards: corpus_jobs.get_settings(
            wildcards
        ).dump_thresholds(),
        order=max(study.fit.orders),
        options=lambda wildcards: study.interactions.dump_options(),
        by=study.interactions.by or study.split.by,
        seed=study.seed,
    shell:
        "run_stage test_interactions --corpus {input.corpus:q} --thresholds {params.thresholds:q}"
        " --order {params.order} --options {params.options:q} --by {params.by} --seed {params.seed}"
        " --threads {threads} --tables {output.tables:q} &> {log:q}"


# Staged, since users edit clusters.tsv and pass it back as the names.
rule describe_clusters:
    input:
        model=f"{CORPUS}/chosen/order2.npz",
        names=corpus_jobs.select_user_file("cluster_names"),
    output:
        clusters=f"{STAGED}/{{corpus}}/clusters.tsv",
    log:
        f"{CORPUS}/logs/describe_clusters.log",
    benchmark:
        f"{CORPUS}/benchmarks/describe_clusters.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1500, 5),
        runtime=20,
    shell:
        "run_stage describe_clusters --model {input.model:q} --names {input.names:q}"
        " --table {output.clusters:q} &> {log:q}"


rule measure_interactions:
    input:
        model=f"{CORPUS}/chosen/order2.npz",
        mmsbm=f"{CORPUS}/chosen/order1.npz",
        observations=f"{CORPUS}/order2/observations.npz",
        pairs=f"{CORPUS}/pairs.tsv",
    output:
        tables=[f"{CORPUS}/{name}.tsv" for name in INTERPRETATION_TABLES],
        summary=f"{CORPUS}/interpretation.json",
    log:
        f"{CORPUS}/logs/measure_interactions.log",
    benchmark:
        f"{CORPUS}/benchmarks/measure_interactions.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1500, 5),
        runtime=60,
    shell:
        "run_stage measure_interactions --model {input.model:q} --mmsbm {input.mmsbm:q}"
        " --observations {input.observations:q} --pairs {input.pairs:q} --tables {output.tables:q}"
        " --summary {output.summary:q} &> {log:q}"

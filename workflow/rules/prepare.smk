# From a corpus to training and test records, and the tuples counted in them.


rule prepare:
    input:
        corpus_jobs.list_target_files("prepare"),


rule split_corpus:
    input:
        corpus=f"{CORPUS}/corpus.parquet",
        test_ids=corpus_jobs.select_user_file("test_ids"),
    output:
        train=f"{CORPUS}/train.parquet",
        test=f"{CORPUS}/test.parquet",
        tally=f"{CORPUS}/data.tsv",
    log:
        f"{CORPUS}/logs/split_corpus.log",
    benchmark:
        f"{CORPUS}/benchmarks/split_corpus.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1000, 30),
        runtime=30,
    params:
        thresholds=lambda wildcards: corpus_jobs.get_settings(
            wildcards
        ).dump_thresholds(),
        by=study.split.by,
        test_size=study.split.test_size,
        test_ids=lambda wildcards: corpus_jobs.get_settings(wildcards).test_ids or [],
        paper=lambda wildcards: corpus_jobs.get_settings(wildcards).paper or [],
        seed=study.seed,
    shell:
        "run_stage split_corpus --corpus {input.corpus:q} --thresholds {params.thresholds:q}"
        " --by {params.by} --test-size {params.test_size} --test-ids {params.test_ids:q}"
        " --paper {params.paper} --seed {params.seed} --train {output.train:q} --test {output.test:q}"
        " --tally {output.tally:q} &> {log:q}"


rule count_tuples:
    input:
        train=rules.split_corpus.output.train,
    output:
        observations=f"{CORPUS}/order{{order}}/observations.npz",
        fold_observations=f"{CORPUS}/order{{order}}/fitting.npz",
        validation=f"{CORPUS}/order{{order}}/validation.parquet",
    log:
        f"{CORPUS}/logs/count_tuples.order{{order}}.log",
    benchmark:
        f"{CORPUS}/benchmarks/count_tuples.order{{order}}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1000, 60),
        runtime=30,
    params:
        validation_size=study.split.validation_size,
        seed=study.seed,
    shell:
        "run_stage count_tuples --train {input.train:q} --order {wildcards.order}"
        " --validation-size {params.validation_size} --seed {params.seed}"
        " --observations {output.observations:q} --fold-observations {output.fold_observations:q}"
        " --validation {output.validation:q} &> {log:q}"

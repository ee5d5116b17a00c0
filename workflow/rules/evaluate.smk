# The models, scored on the test records.


rule evaluate:
    input:
        corpus_jobs.list_target_files("evaluate"),


rule evaluate_model:
    input:
        model=rules.fit_blend.output.model,
        observations=f"{CORPUS}/order2/observations.npz",
        test=rules.split_corpus.output.test,
    output:
        prediction=f"{CORPUS}/prediction.tsv",
        calibration=f"{CORPUS}/calibration.tsv",
        summary=f"{CORPUS}/evaluation.json",
    log:
        f"{CORPUS}/logs/evaluate_model.log",
    benchmark:
        f"{CORPUS}/benchmarks/evaluate_model.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1500, 5),
        runtime=120,
    shell:
        "run_stage evaluate_model --model {input.model:q} --observations {input.observations:q}"
        " --test {input.test:q} --prediction {output.prediction:q} --calibration {output.calibration:q}"
        " --summary {output.summary:q} &> {log:q}"


# The blend waits for no score, so these jobs run beside it.
rule score_fit:
    input:
        test=rules.split_corpus.output.test,
        batches=corpus_jobs.list_batches,
    output:
        metrics=f"{CORPUS}/order{{order}}/T{{clusters}}/metrics.tsv",
    log:
        f"{CORPUS}/logs/score_fit.order{{order}}.T{{clusters}}.log",
    benchmark:
        f"{CORPUS}/benchmarks/score_fit.order{{order}}.T{{clusters}}.tsv"
    priority: -1
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1500, 5),
        runtime=120,
    shell:
        "run_stage score_fit --test {input.test:q} --batches {input.batches:q}"
        " --metrics {output.metrics:q} &> {log:q}"


rule tabulate_metrics:
    input:
        model=rules.fit_blend.output.model,
        observations=f"{CORPUS}/order2/observations.npz",
        test=rules.split_corpus.output.test,
        scores=corpus_jobs.list_fit_scores,
    output:
        metrics=f"{CORPUS}/metrics.tsv",
    log:
        f"{CORPUS}/logs/tabulate_metrics.log",
    benchmark:
        f"{CORPUS}/benchmarks/tabulate_metrics.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1500, 5),
        runtime=120,
    shell:
        "run_stage tabulate_metrics --model {input.model:q} --observations {input.observations:q}"
        " --test {input.test:q} --scores {input.scores:q} --metrics {output.metrics:q} &> {log:q}"


rule compare_follow_up:
    input:
        corpus=f"{CORPUS}/corpus.parquet",
    output:
        table=f"{CORPUS}/follow_up.tsv",
    log:
        f"{CORPUS}/logs/compare_follow_up.log",
    benchmark:
        f"{CORPUS}/benchmarks/compare_follow_up.tsv"
    conda:
        ENVIRONMENT
    threads: divide_free_cores(workflow)
    resources:
        mem_mb=scale_memory(2000),
        runtime=30,
    shell:
        "run_stage compare_follow_up --corpus {input.corpus:q} --threads {threads}"
        " --table {output.table:q} &> {log:q}"

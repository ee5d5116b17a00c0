# The block models at each cluster count, the selection among them, and the model that users get.


rule fit:
    input:
        corpus_jobs.list_target_files("fit"),


# Runs only for `fit.clusters: auto`.
checkpoint build_cluster_grid:
    input:
        train=rules.split_corpus.output.train,
    output:
        grid=f"{CORPUS}/grid.json",
    log:
        f"{CORPUS}/logs/build_cluster_grid.log",
    benchmark:
        f"{CORPUS}/benchmarks/build_cluster_grid.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1000, 30),
        runtime=10,
    params:
        order=max(study.fit.orders),
    shell:
        "run_stage build_cluster_grid --train {input.train:q} --order {params.order}"
        " --grid {output.grid:q} &> {log:q}"


rule validate_clusters:
    input:
        observations=rules.count_tuples.output.fold_observations,
        validation=rules.count_tuples.output.validation,
    output:
        scores=f"{CORPUS}/order{{order}}/T{{clusters}}/validation.json",
    log:
        f"{CORPUS}/logs/validate_clusters.order{{order}}.T{{clusters}}.log",
    benchmark:
        f"{CORPUS}/benchmarks/validate_clusters.order{{order}}.T{{clusters}}.tsv"
    conda:
        ENVIRONMENT
    threads: divide_free_cores(workflow)
    resources:
        mem_mb=scale_memory(1500, 15),
        runtime=120,
    params:
        smoothing=study.fit.smoothing,
        em_options=lambda wildcards: study.fit.dump_em_options(),
        seed=study.seed,
    shell:
        "run_stage validate_clusters --observations {input.observations:q}"
        " --validation {input.validation:q} --clusters {wildcards.clusters}"
        " --smoothing {params.smoothing} --em-options {params.em_options:q} --seed {params.seed}"
        " --threads {threads} --scores {output.scores:q} &> {log:q}"


rule fit_restarts:
    input:
        observations=rules.count_tuples.output.observations,
        validations=corpus_jobs.list_validations,
    output:
        model=f"{CORPUS}/order{{order}}/T{{clusters}}/restarts{{batch}}.npz",
    log:
        f"{CORPUS}/logs/fit_restarts.order{{order}}.T{{clusters}}.{{batch}}.log",
    benchmark:
        f"{CORPUS}/benchmarks/fit_restarts.order{{order}}.T{{clusters}}.{{batch}}.tsv"
    conda:
        ENVIRONMENT
    threads: divide_free_cores(workflow)
    resources:
        mem_mb=scale_memory(2000, 15),
        runtime=240,
    params:
        em_options=lambda wildcards: study.fit.dump_em_options(),
        seed=study.seed,
        checkpoints=f"{STATE}/checkpoints/{{corpus}}/order{{order}}.T{{clusters}}.{{batch}}",
    shell:
        "run_stage fit_restarts --observations {input.observations:q} --validations {input.validations:q}"
        " --batch {wildcards.batch} --em-options {params.em_options:q} --seed {params.seed}"
        " --threads {threads} --checkpoints {params.checkpoints:q} --model {output.model:q} &> {log:q}"


rule select_model:
    input:
        validations=corpus_jobs.list_validations,
        batches=corpus_jobs.list_batches,
    output:
        selection=f"{CORPUS}/selection.tsv",
        restarts=f"{CORPUS}/restarts.tsv",
        traces=f"{CORPUS}/traces.tsv",
    log:
        f"{CORPUS}/logs/select_model.log",
    benchmark:
        f"{CORPUS}/benchmarks/select_model.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1500, 1),
        runtime=20,
    params:
        criterion=lambda wildcards: corpus_jobs.get_settings(wildcards).clusters
        or study.selection,
        orders=study.fit.orders,
    shell:
        "run_stage select_model --validations {input.validations:q} --batches {input.batches:q}"
        " --criterion {params.criterion} --orders {params.orders} --selection {output.selection:q}"
        " --restarts {output.restarts:q} --traces {output.traces:q} &> {log:q}"


rule save_chosen_model:
    input:
        selection=rules.select_model.output.selection,
        batches=corpus_jobs.list_batches,
    output:
        model=f"{CORPUS}/chosen/order{{order}}.npz",
    log:
        f"{CORPUS}/logs/save_chosen_model.order{{order}}.log",
    benchmark:
        f"{CORPUS}/benchmarks/save_chosen_model.order{{order}}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=scale_memory(1500, 1),
        runtime=20,
    shell:
        "run_stage save_chosen_model --selection {input.selection:q} --batches {input.batches:q}"
        " --order {wildcards.order} --model {output.model:q} &> {log:q}"


rule fit_blend:
    input:
        train=rules.split_corpus.output.train,
        selection=rules.select_model.output.selection,
        block_models=[f"{CORPUS}/chosen/order{order}.npz" for order in study.fit.orders],
    output:
        model=f"{CORPUS}/model.npz",
    log:
        f"{CORPUS}/logs/fit_blend.log",
    benchmark:
        f"{CORPUS}/benchmarks/fit_blend.tsv"
    conda:
        ENVIRONMENT
    threads: divide_free_cores(workflow)
    resources:
        mem_mb=scale_memory(4000, 15),
        runtime=120,
    params:
        options=lambda wildcards: study.blend.model_dump_json(),
        seed=study.seed,
    shell:
        "run_stage fit_blend --train {input.train:q} --selection {input.selection:q}"
        " --block-models {input.block_models:q} --options {params.options:q} --seed {params.seed}"
        " --threads {threads} --model {output.model:q} &> {log:q}"

from snakemake.utils import min_version

from interplay.workflow.monitor import describe_results

min_version("9.20")


configfile: workflow.current_basedir.join("config.yaml").get_path_or_uri(secret_free=True)


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/acquire.smk"
include: "workflow/rules/read.smk"
include: "workflow/rules/prepare.smk"
include: "workflow/rules/fit.smk"
include: "workflow/rules/evaluate.smk"
include: "workflow/rules/interpret.smk"
include: "workflow/rules/networks.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        rules.report.input,
        rules.fit.input,
        corpus_jobs.list_default_figures(),


onsuccess:
    if workflow.is_main_process:
        print(describe_results(workflow.dag, RESULTS))

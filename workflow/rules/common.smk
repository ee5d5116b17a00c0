# The checked settings, and the paths that every stage uses.

from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from interplay.workflow.corpus_jobs import (
    INTERACTION_TABLES,
    INTERPRETATION_TABLES,
    SELECTED,
    CorpusJobs,
)
from interplay.workflow.dag import install_content_dag
from interplay.workflow.manifest import STATE_DIRECTORY
from interplay.workflow.output_guard import STAGED_DIRECTORY
from interplay.workflow.rule_functions import (
    build_name_pattern,
    build_shell_prefix,
    divide_free_cores,
    escape_path,
    load_study,
    require_input_files,
    scale_memory,
)

study = load_study(config)

RESULTS = escape_path(study.results, is_directory=True)
DOWNLOADS = escape_path(study.downloads, is_directory=True)
CORPUS = f"{RESULTS}/{{corpus}}"
STATE = f"{RESULTS}/{STATE_DIRECTORY}"
# An output below STAGED is copied to the same path below RESULTS, around any files of the user's.
STAGED = f"{RESULTS}/{STAGED_DIRECTORY}"
ENVIRONMENT = str(Path(workflow.basedir, "envs", "interplay.yaml"))
USES_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method

corpus_jobs = CorpusJobs(study, RESULTS, STAGED, checkpoints)
shell.prefix(build_shell_prefix(RESULTS, USES_CONDA))

# Content decides what reruns, and modification times decide nothing.
if workflow.is_main_process:
    install_content_dag(
        results=RESULTS,
        uses_conda=USES_CONDA,
        preload_libraries=study.preload_libraries,
    )


wildcard_constraints:
    corpus=build_name_pattern(study.corpora),
    network=build_name_pattern(study.networks),
    order=r"\d",
    clusters=rf"\d+|{SELECTED}",
    batch=r"\d+-\d+",

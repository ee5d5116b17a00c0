"""The inputs and parameters of the network rules."""

from dataclasses import dataclass
from typing import Any

from interplay.settings.networks import NetworkSettings, NetworkTables
from interplay.workflow.rule_functions import require_input_files

MODEL_SEPARATOR = "+"


@dataclass(frozen=True)
class NetworkJobs:
    """Each method takes the wildcards of a job."""

    settings: dict[str, NetworkSettings]
    results_directory: str

    def get_settings(self, wildcards: Any) -> NetworkSettings:
        return self.settings[wildcards.network]

    def list_tables(self, wildcards: Any) -> list[str]:
        source = self.get_settings(wildcards).source
        if not isinstance(source, NetworkTables):
            return []
        return require_input_files(filter(None, [source.edges, source.events, source.features]))

    def list_score_files(self, wildcards: Any) -> list[str]:
        directory = f"{self.results_directory}/{wildcards.network}/folds"
        return [
            f"{directory}/{MODEL_SEPARATOR.join(batch)}.npz"
            for batch in self.get_settings(wildcards).model_batches
        ]

    def list_models(self, wildcards: Any) -> list[str]:
        return wildcards.models.split(MODEL_SEPARATOR)

    def dump_spin_settings(self, wildcards: Any) -> str:
        """Empty for a job of baselines, so that a change of these settings does not rerun it."""
        uses_spin = "spin" in wildcards.get("models", "spin")
        return self.get_settings(wildcards).spin.model_dump_json() if uses_spin else "{}"

"""The config's JSON schema, for editors. `make schema` writes it to workflow/schemas/."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from interplay.settings.study import WorkflowConfig


class OverlaySchema(GenerateJsonSchema):
    """A user's file is merged into config.yaml, so it may leave out any key."""

    def field_is_required(self, field: Any, total: bool) -> bool:
        return False

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def tagged_union_schema(self, schema: Any) -> dict[str, Any]:
        # Without its `kind`, a source can match several kinds.
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}


def build_config_schema() -> dict[str, Any]:
    schema = WorkflowConfig.model_json_schema(schema_generator=OverlaySchema)
    return {"$schema": OverlaySchema.schema_dialect, **schema}


if __name__ == "__main__":
    print(json.dumps(build_config_schema(), indent=2))

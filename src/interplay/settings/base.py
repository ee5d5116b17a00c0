"""What every block of settings shares."""

import os
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from interplay.runtime.errors import InputError

#: A path from a config file, in which no shell has expanded a leading ~.
UserPath = Annotated[str, AfterValidator(lambda path: os.path.expanduser(path))]  # noqa: PTH111


class Settings(BaseModel):
    """Unknown keys are errors. Numbers that YAML or `--config` hand over as text are converted."""

    # A command builds the validators of its own models only, which keeps start-up short.
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any], format_name: Callable[[str], str] = str) -> Self:
        """Build the settings, or raise an `InputError` that names the invalid argument and its value."""
        try:
            return cls(**arguments)
        except ValidationError as error:
            detail = error.errors()[0]
            message = "no such option" if detail["type"] == "extra_forbidden" else detail["msg"]
            message = message.removeprefix("Value error, ")
            if detail["loc"]:
                message = f"{format_name(str(detail['loc'][0]))}: {message}; got {detail['input']!r}"
            raise InputError(message) from None

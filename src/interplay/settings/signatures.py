"""Settings models derived from the library's signatures, so that an option is declared only where it is used.

The source is parsed and not imported, because `--help` and Snakemake must start without NumPy.
"""

import ast
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal, Union

from pydantic import Field, create_model, model_validator

from interplay.runtime.parameters import Constraints, check_parameters
from interplay.settings.base import Settings

PACKAGE_DIRECTORY = Path(__file__).parents[1]
_TYPES = {"bool": bool, "int": int, "float": float, "str": str, "None": None, "optional": None}


def derive_settings(
    model_name: str, location: str, exclude: Collection[str] = (), constraints: Constraints | None = None
) -> Any:
    """Build a settings model with a field for each parameter that has a default.

    Parameters
    ----------
    model_name : str
    location : str
        A function, class or dataclass, as "path/below/package.py:name". The numpydoc entry of each
        parameter gives the field's type and description.
    exclude : collection of str
        The parameters that callers set from other settings.
    constraints : mapping, optional
        Ranges for `check_parameters`, besides the common ones.
    """
    path, name = location.split(":")
    definition = _parse_definition(PACKAGE_DIRECTORY / path, name)
    fields: dict[str, Any] = {}
    for parameter, default in _get_defaults(definition).items():
        if parameter not in exclude:
            entry = re.search(rf"(?m)^{parameter} : (.+)((?:\n .+)*)", ast.get_docstring(definition) or "")
            if entry is None:
                raise ValueError(f"{location}: the docstring needs an entry '{parameter} : TYPE'")
            field = Field(ast.literal_eval(default), description=" ".join(entry[2].split()))
            fields[parameter] = _parse_type(entry[1]), field

    def check_ranges(settings: Settings) -> Settings:
        check_parameters(constraints, **settings.model_dump(include=set(fields)))
        return settings

    validators: Any = {"check_ranges": model_validator(mode="after")(check_ranges)}
    description = f"The options of `{name}`."
    # The model has no source, and pydantic's search for one would slow every command. Subclasses have one.
    config: Any = {"use_attribute_docstrings": False}
    model = create_model(
        model_name,
        __base__=Settings,
        __doc__=description,
        __validators__=validators,
        __cls_kwargs__=config,
        **fields,
    )
    model.model_config["use_attribute_docstrings"] = True
    return model


def _parse_definition(path: Path, name: str) -> Any:
    nodes = ast.parse(path.read_bytes()).body
    return next(node for node in nodes if getattr(node, "name", None) == name)


def _get_defaults(definition: Any) -> dict[str, ast.expr]:
    """The default of each parameter of a function or a constructor, or of each field of a dataclass."""
    for node in [definition, *definition.body]:
        if isinstance(node, ast.FunctionDef) and (node is definition or node.name == "__init__"):
            signature = node.args
            positional = signature.args[len(signature.args) - len(signature.defaults) :]
            pairs = zip(
                positional + signature.kwonlyargs, signature.defaults + signature.kw_defaults, strict=True
            )
            return {parameter.arg: default for parameter, default in pairs if default}
    fields = [node for node in definition.body if isinstance(node, ast.AnnAssign)]
    return {ast.unparse(field.target): field.value for field in fields if field.value}


def _parse_type(text: str) -> Any:
    """Convert a numpydoc type, such as `float or "auto"` or `{"odds", "probit"}, optional`."""
    text = text.partition(", default")[0]
    choices = re.findall(r'"(.*?)"', text)
    words = re.findall(r"\w+", re.sub(r'".*?"|\bor\b', "", text))
    if unsupported := set(words) - _TYPES.keys():
        raise ValueError(
            f"an option's type must consist of {list(_TYPES)} and quoted choices; got {unsupported}"
        )
    members: list[Any] = [Literal[tuple(choices)]] if choices else []
    return Union[tuple(members + [_TYPES[word] for word in words])]  # noqa: UP007

"""Run the function that a stage script is named after, with its parameters as named command-line options."""

import argparse
import inspect
import os
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from interplay.runtime.terminal import run_in_terminal
from interplay.workflow.code_versions import IMPORTS_VARIABLE, ImportRecorder
from interplay.workflow.resource_usage import print_resource_usage


def run_stage(arguments: list[str]) -> int:
    """Run the stage that `arguments[0]` names, and return its exit status."""
    return run_in_terminal(partial(_call_stage, *arguments))


def _call_stage(stage_name: str, *options: str) -> None:
    recorder = ImportRecorder()
    stage = getattr(import_module(f"interplay.stages.{stage_name}"), stage_name)
    stage(**vars(build_parser(stage).parse_args(options)))
    if imports_directory := os.environ.get(IMPORTS_VARIABLE):
        recorder.save(Path(imports_directory), stage_name)
    print_resource_usage()


def build_parser(stage: Callable[..., None]) -> argparse.ArgumentParser:
    """Build an option for each parameter of `stage`.

    A list takes any number of values. An optional parameter whose option has no value is None, so that a
    rule can pass an empty input. Any other type, such as a settings model, takes JSON.
    """
    description = sys.modules[stage.__module__].__doc__
    parser = argparse.ArgumentParser(f"interplay.stages {stage.__name__}", description=description)
    for name, parameter in inspect.signature(stage, eval_str=True).parameters.items():
        is_required = parameter.default is parameter.empty
        parser.add_argument(
            "--" + name.replace("_", "-"),
            required=is_required,
            default=None if is_required else parameter.default,
            **_describe_option(parameter.annotation),
        )
    return parser


def _describe_option(annotation: Any) -> dict[str, Any]:
    """The arguments of `add_argument` that parse a value of this type."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is list:
        return _describe_option(arguments[0]) | {"nargs": "*"}
    if origin in (Union, UnionType) and len(arguments) == 2 and arguments[1] is NoneType:
        return {"nargs": "?"} | _describe_option(arguments[0])
    if origin is Literal:
        return {"choices": arguments}
    if annotation in (str, int, float, Path):
        return {"type": annotation}
    return {"type": partial(_parse_json, annotation)}


def _parse_json(annotation: Any, text: str) -> Any:
    from pydantic import TypeAdapter

    is_bare_word = text.isidentifier()
    return TypeAdapter(annotation).validate_json(f'"{text}"' if is_bare_word else text)

"""A Typer application whose options are generated from the settings models."""

import functools
import inspect
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer
from pydantic.fields import FieldInfo
from typer.core import TyperCommand

from interplay.runtime.errors import InputError
from interplay.settings.base import Settings

Command = Callable[..., None]
_METAVARS = {int: "INTEGER", float: "NUMBER", str: "TEXT"}


@dataclass(frozen=True)
class Fields:
    """Selects the fields of a model that become options: `Annotated[TableOptions, Fields(exclude=[...])]`."""

    include: Collection[str] | None = None
    exclude: Collection[str] = ()


class StrictCommand(TyperCommand):
    """Refuses a repeated single-valued option, of which the parser would silently keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, parameters = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(parameters).items():
            if count > 1 and not parameter.multiple:
                raise InputError(f"{parameter.opts[0]} takes one value; got {count}")
        return super().parse_args(ctx, args)


class App(typer.Typer):
    """A Typer application whose commands take settings models as parameters."""

    def __init__(self, help: str | None = None) -> None:
        # Plain help starts faster, and plain tracebacks show no local variables, which may hold keys.
        super().__init__(
            help=help,
            add_completion=False,
            no_args_is_help=True,
            pretty_exceptions_enable=False,
            rich_markup_mode=None,
        )

    def register_command(self, command_name: str, /, **spellings: Any) -> Callable[[Command], Command]:
        """Return a decorator that adds a command; `spellings` are those of `expand_options`."""

        def add_command(function: Command) -> Command:
            self.command(command_name, cls=StrictCommand)(expand_options(function, **spellings))
            return function

        return add_command


def expand_options(command: Command, /, **spellings: Any) -> Command:
    """Replace each parameter of `command` that is a settings model with an option for each of its fields.

    The command receives the validated model, whose `model_fields_set` holds the options that were typed.
    `spellings` gives a field a `typer.Argument`, or a `typer.Option` with other flags.
    """
    parameters, models = [], {}
    for parameter in inspect.signature(command, eval_str=True).parameters.values():
        annotation = parameter.annotation
        is_annotated = get_origin(annotation) is Annotated
        model, selection = get_args(annotation)[:2] if is_annotated else (annotation, Fields())
        if not (isinstance(model, type) and issubclass(model, Settings)):
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
            continue
        names = [name for name in selection.include or model.model_fields if name not in selection.exclude]
        models[parameter.name] = model, names
        parameters += [
            _build_parameter(name, model.model_fields[name], spellings.get(name)) for name in names
        ]

    @functools.wraps(command)
    def run_command(**arguments: Any) -> None:
        settings = {
            parameter_name: _validate_options(model, {name: arguments.pop(name) for name in names})
            for parameter_name, (model, names) in models.items()
        }
        command(**arguments, **settings)

    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command


def _validate_options(model: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Build `model` from option values; None and an empty list mean that the option was not typed."""
    arguments = {name: value for name, value in values.items() if value is not None and value != []}
    return model.from_arguments(arguments, _format_flag)


def _build_parameter(name: str, field: FieldInfo, spelling: Any) -> inspect.Parameter:
    flag, types = _format_flag(name), _flatten_annotation(field.annotation)
    description = " ".join((field.description or "").split())
    if not field.is_required() and (value := field.get_default(call_default_factory=True)):
        values = value if isinstance(value, list | tuple) else [value]
        description += f" Default: {', '.join(map(str, values))}."
    annotation: Any
    if types == [bool]:
        annotation, metavar = bool, None
        flag += "" if field.default is False else f"/--no-{flag[2:]}"
    else:  # The model parses the text, so that a command and a config file accept the same values.
        annotation = list[str] if list in types or tuple in types else str
        names = [value if isinstance(value, str) else _METAVARS.get(value) for value in types]
        metavar = "|".join(dict.fromkeys(filter(None, names))) or "TEXT"
    default = ... if field.is_required() else None
    option = spelling or typer.Option(default, flag, metavar=metavar)
    option.help, option.show_default = description, False
    if spelling:
        option.metavar = spelling.metavar or name.upper()
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=annotation | None
    )


def _flatten_annotation(annotation: Any) -> list[Any]:
    """The types and literal values that an annotation admits, except None; containers come first."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is None:
        return [] if annotation in (type(None), ...) else [annotation]
    if origin is Literal:
        return list(map(str, arguments))
    if origin is Annotated:
        return _flatten_annotation(arguments[0])
    members = [member for argument in arguments for member in _flatten_annotation(argument)]
    return members if origin in (Union, UnionType) else [origin, *members]


def _format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")

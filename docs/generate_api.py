"""Print docs/api.md from the numpydoc docstrings of the public names. `make docs` runs it."""

import inspect
import re
from operator import attrgetter

import interplay
import interplay.networks

HEADER = """# API reference

Generated from the docstrings by `make docs`. Import each name from `interplay`, or from the module shown."""


def format_docstring(member):
    """Convert numpydoc's sections and entries to Markdown."""
    summary, *sections = re.split(r"(?m)^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(member))
    parts = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title in ("Parameters", "Attributes", "Returns", "Raises", "Warns"):
            body = re.sub(r"\n +", " ", re.sub(r"(?m)^(\S.*)\n +", r"\1: ", body))
            body = re.sub(r"(?m)^(?=\S)", "- ", re.sub(r"(?m)^([\w*, ]+) : ", r"`\1`, ", body))
        parts += [f"*{title}*", body.strip()]
    return "\n\n".join(parts)


def format_signature(name, member):
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(member).parameters.values()
        if parameter.name != "self"
    ]
    return f"`{name}{inspect.Signature(parameters)}`"


def format_public_name(name):
    member = attrgetter(name)(interplay)
    parts = [f"## {name}"]
    if not inspect.isclass(member) or hasattr(member, "get_params"):
        parts.append(format_signature(name, member))
    parts.append(format_docstring(member))
    for method_name, method in inspect.getmembers(member, inspect.isroutine):
        is_own = (getattr(method, "__module__", None) or "").startswith("interplay.")
        # Methods without a docstring of their own serve other modules, not users.
        if is_own and method.__doc__ and not method_name.startswith("_"):
            parts += [
                f"### {name}.{method_name}",
                format_signature(method_name, method),
                format_docstring(method),
            ]
    return "\n\n".join(parts)


if __name__ == "__main__":
    network_names = [
        f"networks.{name}" for name in interplay.networks.__all__ if name not in interplay.__all__
    ]
    print(HEADER, *map(format_public_name, [*interplay.__all__, *network_names]), sep="\n\n")

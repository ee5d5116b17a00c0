"""The `interplay` command. Each subcommand imports what it needs itself, so that `--help` starts fast."""

import sys
from typing import Annotated

import typer

from interplay.commands import acquire, interactions, models, network, run
from interplay.commands.app import App, Command
from interplay.runtime.terminal import run_in_terminal

COMMANDS: dict[str, Command] = {
    "run": run.run_study,
    "test": interactions.run_interaction_test,
    "estimate": interactions.estimate_effect,
    "fit": models.fit_model,
    "predict": models.predict_outputs,
    "explain": models.explain_prediction,
    "evaluate": models.score_model,
}

app = App("Given things seen together, what follows, and does the combination matter?")
for name, command in COMMANDS.items():
    app.register_command(name)(command)
app.add_typer(acquire.app, name="acquire")
app.add_typer(network.app, name="network")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"interplay {version('interplay')}")
        raise typer.Exit


@app.callback()
def declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    sys.exit(run_in_terminal(app))

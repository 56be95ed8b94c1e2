"""What the commands show: progress bars, results and errors."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from shadowlayer.errors import OptionError, ShadowLayerError, command_line_option
from shadowlayer.progress import Progress, silent

FAILED = 1
WRONG_USAGE = 2


def say(text: str, *, err: bool = False) -> None:
    """Print one line, whatever control characters or undecodable bytes a file's name holds.

    Args:
        text: The line.
        err: Print it on standard error.
    """
    typer.echo("".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text), err=err)


@contextmanager
def errors_as_one_line() -> Iterator[None]:
    """End the command at any error that is meant for a user, with one line and the fitting exit status."""
    try:
        yield
    except ShadowLayerError as error:
        say(f"error: {error.worded(command_line_option)}", err=True)
        raise typer.Exit(WRONG_USAGE if isinstance(error, OptionError) else FAILED) from error


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """Show a bar on a terminal's standard error, which leaves no trace. Logs and pipes get nothing.

    Args:
        title: What stands before the name of each step.

    Yields:
        The function that moves the bar.
    """
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TimeElapsedColumn())
    with bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=1.0)
        # Rich stops the clock of a task that reaches its total, but another step may follow.
        yield lambda step, done: bar.update(task, description=f"{title}: {step:<15}", completed=0.999 * done)

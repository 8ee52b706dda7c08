"""The command line. Each command is a module, which is imported only when it is used."""

import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from gcnasm.cli.output import BROKEN_PIPE, INTERRUPTED, fail
from gcnasm.diagnostics import Error
from gcnasm.version import __version__

_COMMANDS = (
    "lint",
    "build",
    "run",
    "debug",
    "estimate",
    "exec",
    "expand",
    "inspect",
    "disasm",
    "lower",
    "port",
    "pack",
    "extract",
    "isa",
    "rules",
    "lsp",
    "targets",
    "doctor",
    "verify",
)
_RARE_COLLECTION = (200_000, 50, 100)  # thresholds of the garbage collector's three generations


class _Commands(click.Group):
    """Finds each command's module, and turns what a command raises into a message and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"gcnasm.cli.{cmd_name}").command if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()  # here, so that a closed pipe is caught below
        except Error as error:
            fail(error)
        except KeyboardInterrupt as interrupt:
            for note in getattr(interrupt, "__notes__", ()):
                click.echo(f"\n{note}", err=True)
            sys.exit(INTERRUPTED)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit complains
            sys.exit(BROKEN_PIPE)
        except (OSError, MemoryError) as error:
            fail(Error(str(error) or "out of memory"))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="gcnasm")
def main() -> None:
    """Check, assemble and run AMD GPU assembly kernels, with or without a GPU.

    \b
    Example:
      gcnasm lint kernel.s --target gfx906
    """


def run_as_program() -> None:
    """Runs `main` in a process of its own, whose garbage collector it may tune.

    A large source makes millions of objects, and none of them is garbage. So the collector runs rarely, and not at exit.
    """
    gc.set_threshold(*_RARE_COLLECTION)
    try:
        main(prog_name="gcnasm")
    finally:
        gc.freeze()

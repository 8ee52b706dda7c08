"""The command line. Each command is a module, loaded only when it is used."""

import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from gcnasm.cli.output import fail
from gcnasm.diagnostics import Error
from gcnasm.version import __version__

_COMMANDS = (
    "lint",
    "build",
    "run",
    "expand",
    "inspect",
    "disasm",
    "pack",
    "extract",
    "isa",
    "rules",
    "targets",
    "doctor",
    "verify",
)
_INTERRUPTED, _BROKEN_PIPE = 130, 141  # as a shell reports SIGINT and SIGPIPE


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"gcnasm.cli.{cmd_name}").command if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(200_000, 50, 100)  # a large source makes millions of objects, and none of them is garbage
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
                gc.freeze()  # or the exit goes through them all
        except Error as error:
            fail(error)
        except KeyboardInterrupt as interrupt:
            for note in getattr(interrupt, "__notes__", ()):
                click.echo(f"\n{note}", err=True)
            sys.exit(_INTERRUPTED)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit complains
            sys.exit(_BROKEN_PIPE)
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

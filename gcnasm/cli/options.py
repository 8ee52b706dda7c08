"""Options that several commands share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import click

from gcnasm.isa import Target, all_targets, parse_target

F = TypeVar("F", bound=Callable[..., Any])


class _TargetType(click.ParamType):  # type: ignore[type-arg]
    name = "gfxNNN"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Target:
        return parse_target(value)


def completer(names: Callable[[], Iterable[str]]) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    return lambda ctx, param, start: sorted(name for name in names() if name.startswith(start))


def _defines(ctx: click.Context, param: click.Parameter, given: Sequence[str]) -> dict[str, str | None]:
    return {name: value if sign else None for name, sign, value in (text.partition("=") for text in given)}


def target_option(help: str, *, multiple: bool = False) -> Callable[[F], F]:
    return click.option(
        "--target",
        "targets" if multiple else "target",
        type=_TargetType(),
        multiple=multiple,
        shell_complete=completer(all_targets),
        help=help,
    )


def source_options(command: F) -> F:
    help = "Set a symbol, to 1 if no value is given."
    command = click.option(
        "-I", "include_dirs", multiple=True, type=click.Path(), metavar="DIR", help="Look here for includes."
    )(command)
    return click.option("-D", "defines", multiple=True, callback=_defines, metavar="NAME[=VALUE]", help=help)(command)


clang_option = click.option(
    "--clang", type=click.Path(), metavar="PATH", help="The clang to use; GCNASM_CLANG does the same."
)
device_option = click.option(
    "--device",
    default="auto",
    show_default=True,
    metavar="auto|emu|hip[:N]",
    shell_complete=completer(lambda: ("auto", "emu", "hip")),
    help="Where to run.",
)
SOURCE_TARGET = "Such as gfx906 or gfx906:xnack-. Not needed if the file names its own."

"""Options that several commands share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import click

from gcnasm.isa import Target, all_targets, parse_target

F = TypeVar("F", bound=Callable[..., Any])
_Completer = Callable[[click.Context, click.Parameter, str], list[str]]

SOURCE_TARGET = "Such as gfx906 or gfx906:xnack-. Not needed if the file names its own."  # the help of --target


class _TargetType(click.ParamType):  # type: ignore[type-arg]
    """Reads an option's value as a target."""

    name = "gfxNNN"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Target:
        return parse_target(value)


def completer(names: Callable[[], Iterable[str]]) -> _Completer:
    """Shell completion from a list of names, which is not made until the shell asks."""

    def complete(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
        return sorted(name for name in names() if name.startswith(start))

    return complete


def _parse_defines(ctx: click.Context, param: click.Parameter, texts: Sequence[str]) -> dict[str, str | None]:
    defines = {}
    for text in texts:
        name, has_value, value = text.partition("=")
        defines[name] = value if has_value else None
    return defines


def target_option(help: str, *, multiple: bool = False) -> Callable[[F], F]:
    """--target, as the parameter `target`, or if it may repeat, as `targets`."""
    return option_of_target("--target", "targets" if multiple else "target", help=help, multiple=multiple)


def option_of_target(flag: str, parameter: str, **settings: Any) -> Callable[[F], F]:
    return click.option(flag, parameter, type=_TargetType(), shell_complete=completer(all_targets), **settings)


def source_options(command: F) -> F:
    """-D, -I and --wave-size, as the parameters `defines`, `include_dirs` and `wave_size`."""
    wave_option = click.option(
        "--wave-size", type=click.Choice([32, 64]), help="The lanes in a wave, on RDNA. By default the source's own."
    )
    return define_and_include_options(wave_option(command))


def define_and_include_options(command: F) -> F:
    define_option = click.option(
        "-D",
        "defines",
        multiple=True,
        callback=_parse_defines,
        metavar="NAME[=VALUE]",
        help="Set a symbol, to 1 if no value is given.",
    )
    include_option = click.option(
        "-I", "include_dirs", multiple=True, type=click.Path(), metavar="DIR", help="Look here for includes."
    )
    return define_option(include_option(command))


clang_option = click.option(
    "--clang", type=click.Path(), metavar="PATH", help="The clang to use; GCNASM_CLANG does the same."
)
pedantic_option = click.option(
    "--pedantic", is_flag=True, help="Report notes too: what breaks a rule's letter and is known to work, and advice."
)
all_option = click.option("--all", "shows_all", is_flag=True, help="Show every finding, and not a few of each kind.")
device_option = click.option(
    "--device",
    default="auto",
    show_default=True,
    metavar="auto|emu|hip[:N]|cuda[:N]",
    shell_complete=completer(lambda: ("auto", "emu", "hip", "cuda")),
    help="Where to run.",
)

"""Sources to findings."""

from collections.abc import Iterable

from gcnasm.api.building import build_source
from gcnasm.api.inputs import open_source
from gcnasm.diagnostics import Report
from gcnasm.files import StrPath
from gcnasm.frontend import Defines, Options
from gcnasm.isa import Target, parse_target


def lint(
    path: StrPath,
    *,
    target: str | Target | Iterable[str | Target] | None = None,
    defines: Defines | None = None,
    include_dirs: Iterable[StrPath] | None = None,
    clang: StrPath | None = None,
) -> Report:
    """Checks a source for one target or several."""
    source, options, report = open_source(path), Options.of(defines, include_dirs), Report()
    given = [target] if isinstance(target, str | Target) else list(target or ())
    targets: list[Target | None] = [parse_target(one) for one in given]
    for one in targets or [None]:
        report.findings += build_source(source, one, options, clang=clang).findings
    return report

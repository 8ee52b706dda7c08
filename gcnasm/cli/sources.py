"""How `build` and `run` turn a source into code."""

import sys
from dataclasses import replace

from gcnasm.api.building import explained
from gcnasm.api.inputs import open_input
from gcnasm.api.linting import check_source, merged
from gcnasm.api.settings import Settings
from gcnasm.cli.output import FAILED, show_findings
from gcnasm.codeobject import Binary, CodeObject
from gcnasm.diagnostics import Report
from gcnasm.frontend import Source
from gcnasm.isa import Target


def build_checked(
    source: Source, settings: Settings, *, debug: bool = False, strict: bool = False, flow: bool = True
) -> list[CodeObject]:
    """One code object for each target. Prints the findings, and exits if any of them stops the build."""
    settings = replace(settings, select=settings.select and settings.select | {"lds-limit"})
    checked = check_source(source, settings, flow=flow, debug=debug)
    reports = [one.report if one.built.code else Report(explained(one.built)) for one in checked]  # which nothing hides
    findings = merged(reports).findings
    show_findings(findings)
    codes = [one.built.code for one in checked if one.built.code]
    if len(codes) < len(checked) or any(strict or found.rule == "lds-limit" for found in findings):
        sys.exit(FAILED)
    return codes


def open_loadable(file: str, target: Target | None, settings: Settings) -> Binary | list[CodeObject]:
    """What a source builds to, or what fits a target in a binary. With no target, the choice is left to a device."""
    opened = open_input(file)
    if isinstance(opened, Source):
        return build_checked(opened, settings.configured(file))
    return opened.fitting(target) if target else opened


def open_codes(file: str, target: Target | None) -> list[CodeObject]:
    """Those in a binary that fit a target, or all; or what a source builds to."""
    opened = open_loadable(file, target, Settings.of(target))
    return opened.all() if isinstance(opened, Binary) else opened

"""A field of the metadata is missing, misspelt, or of the wrong type.

For any of these clang says only "invalid HSA metadata", and it passes over a misspelt optional field in silence.
"""

from collections.abc import Iterator
from typing import Any

from gcnasm.codeobject.metadata_schema import ARGUMENT_FIELDS, KERNEL_FIELDS, TOP_FIELDS, KeySchema
from gcnasm.diagnostics import Diagnostic, did_you_mean, join
from gcnasm.frontend.declarations import Path, YamlError
from gcnasm.rules.context import LintContext

NAME = "metadata-field"
_INSIDE = {"amdhsa.kernels": KERNEL_FIELDS, ".args": ARGUMENT_FIELDS}
_TYPE_NAMES = {int: "a whole number", str: "text", bool: "true or false", list: "a list", dict: "a list of fields"}


def check(context: LintContext) -> Iterator[Diagnostic]:
    data: object = context.code.metadata if context.code and context.code.version > 2 else None
    if context.code is None and context.declarations:
        try:
            block = context.declarations.metadata()
        except YamlError as error:
            yield context.finding(error.finding.rule, error.finding.message, error.finding.origin)
            return
        data = (block.data or "") if block else None
    for path, message, hint, is_fatal in _faults(data, TOP_FIELDS, ()) if data not in (None, {}) else ():
        yield context.finding(
            NAME, message, context.metadata_origin(*path), hint, severity="error" if is_fatal else "warning"
        )


def _faults(data: Any, fields: dict[str, KeySchema], path: Path) -> Iterator[tuple[Path, str, str | None, bool]]:
    if not isinstance(data, dict):
        yield path, "this part of the metadata must be fields, each written `name: value`", None, True
        return
    missing = [key for key, field in fields.items() if field.required and key not in data]
    for key, value in data.items():
        if key not in fields:
            if close := did_you_mean(str(key), fields.keys() - data.keys(), closeness=0.85):
                meant = [one for one in missing if one in close]
                missing = [one for one in missing if one not in meant[:1]]
                yield (*path, key), f"{key} is not a field of the metadata", close, bool(meant)
        elif problem := _wrong_value(value, fields[key]):
            yield (*path, key), f"{key} is {value!r:.60}, and must be {problem}", _hint(value, fields[key]), True
        else:
            for index, item in enumerate(value) if key in _INSIDE else ():
                yield from _faults(item, _INSIDE[key], (*path, key, index))
    if missing:
        yield (
            path,
            f"the metadata lacks {join(missing)} here",
            "add " + "it" * (len(missing) == 1) + "them" * (len(missing) > 1),
            True,
        )


def _wrong_value(value: Any, field: KeySchema) -> str | None:
    if type(value).__name__ != field.type.__name__:
        return _TYPE_NAMES[field.type]
    if field.length and (len(value) != field.length or not all(type(item) is int for item in value)):
        return f"a list of {field.length} whole numbers"
    if field.type is int and value < 0:
        return "0 or more"
    return (
        f"one of {join(field.choices[:6], 'or')}{', ...' * (len(field.choices) > 6)}"
        if field.choices and value not in field.choices
        else None
    )


def _hint(value: Any, field: KeySchema) -> str | None:
    if field.choices:
        return did_you_mean(str(value), field.choices)
    if field.type is int and isinstance(value, str):
        return "symbols are not replaced inside the metadata: write the number, or pass it to a macro as %name"
    return "put !str before it" if field.type is str else None

"""A field of the metadata is missing, misspelt, or of the wrong type.

For any of these clang says only "invalid HSA metadata", and it silently passes over a misspelt optional field.

For example:

    .reqd_workgroup_sise: [64, 1, 1]

Write instead:

    .reqd_workgroup_size: [64, 1, 1]
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from gcnasm.codeobject.metadata_schema import ARGUMENT_FIELDS, KERNEL_FIELDS, TOP_FIELDS, KeySchema
from gcnasm.diagnostics import Diagnostic, Severity, did_you_mean, join
from gcnasm.frontend.yaml_reader import YamlError, YamlPath
from gcnasm.rules.context import KERNELS_KEY, LintContext

NAME = "metadata-field"
_ITEM_FIELDS = {KERNELS_KEY: KERNEL_FIELDS, ".args": ARGUMENT_FIELDS}  # for the lists whose items have fields
_TYPE_NAMES = {int: "a whole number", str: "text", bool: "true or false", list: "a list", dict: "a list of fields"}
_MISSPELLING = 0.85  # how like a known key an unknown one must be. Any other is taken for an extension
_CHOICES_SHOWN = 6


class _Fault(NamedTuple):
    """Something wrong at one place in the metadata."""

    path: YamlPath
    message: str
    hint: str | None = None
    severity: Severity = "error"


def check(context: LintContext) -> Iterator[Diagnostic]:
    try:
        metadata = _metadata(context)
    except YamlError as error:
        yield context.finding(error.finding.rule, error.finding.message, error.finding.origin)
        return
    if metadata in (None, {}):
        return
    for fault in _faults(metadata, TOP_FIELDS, ()):
        origin = context.metadata_origin(*fault.path)
        yield context.finding(NAME, fault.message, origin, fault.hint, severity=fault.severity)


def _metadata(context: LintContext) -> object:
    """The code object's; or if there is none, the source's. That of version 2 has other fields, and is left out."""
    if context.code is not None:
        return context.code.metadata if context.code.version > 2 else None
    block = context.declarations.metadata() if context.declarations else None
    if not block:
        return None
    return block.data or ""  # an empty block is a fault


def _faults(data: Any, fields: dict[str, KeySchema], path: YamlPath) -> Iterator[_Fault]:
    """The faults in a part of the metadata that should have these fields, and in the parts within it."""
    if not isinstance(data, dict):
        yield _Fault(path, "this part of the metadata must be fields, each written `name: value`")
        return
    missing = [key for key, schema in fields.items() if schema.required and key not in data]
    for key, value in data.items():
        if key in fields:
            yield from _value_faults(key, value, fields[key], (*path, key))
            continue
        from difflib import get_close_matches  # here, since it is slow to import, and seldom needed

        absent = sorted(fields.keys() - data.keys())
        if similar := get_close_matches(str(key), absent, cutoff=_MISSPELLING):
            # A required field that is misspelt is one fault, and not also a missing field.
            meant = next((required for required in missing if required in similar), None)
            if meant:
                missing.remove(meant)
            hint = did_you_mean(str(key), similar, closeness=_MISSPELLING)
            yield _Fault((*path, key), f"{key} is not a field of the metadata", hint, "error" if meant else "warning")
    if missing:
        yield _Fault(path, f"the metadata lacks {join(missing)} here", "add it" if len(missing) == 1 else "add them")


def _value_faults(key: str, value: Any, schema: KeySchema, path: YamlPath) -> Iterator[_Fault]:
    if requirement := _unmet_requirement(value, schema):
        yield _Fault(path, f"{key} is {value!r:.60}, and must be {requirement}", _hint(value, schema))
    elif key in _ITEM_FIELDS:
        for index, item in enumerate(value):
            yield from _faults(item, _ITEM_FIELDS[key], (*path, index))


def _unmet_requirement(value: Any, schema: KeySchema) -> str | None:
    """What a value must be, if it is not."""
    if type(value).__name__ != schema.type.__name__:
        return _TYPE_NAMES[schema.type]
    if schema.length and (len(value) != schema.length or not all(type(item) is int for item in value)):
        return f"a list of {schema.length} whole numbers"
    if schema.type is int and value < 0:
        return "0 or more"
    if schema.choices and value not in schema.choices:
        more = ", ..." if len(schema.choices) > _CHOICES_SHOWN else ""
        return f"one of {join(schema.choices[:_CHOICES_SHOWN], 'or')}{more}"
    return None


def _hint(value: Any, schema: KeySchema) -> str | None:
    if schema.choices:
        return did_you_mean(str(value), schema.choices)
    if schema.type is int and isinstance(value, str):
        return "symbols are not replaced inside the metadata: write the number, or pass it to a macro as %name"
    return "put !str before it" if schema.type is str else None

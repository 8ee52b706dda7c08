"""Holds what a flat program asks of clang to the limits, before clang is run."""

import os
import re

from gcnasm import limits
from gcnasm.frontend.expressions import bracket_depth, try_evaluate
from gcnasm.frontend.source import STRING
from gcnasm.frontend.statements import FlatProgram, Kind, Statement
from gcnasm.frontend.yaml_reader import YamlBlock, YamlError

_RESERVING_DIRECTIVE = re.compile(
    r"\.(?P<name>fill|space|skip|zero|nops|org|incbin|p2align|b?align|ds|dcb)(?:[wl]|\.(?P<suffix>\w))?\s", re.I
)
_ELEMENT_BYTES = {"b": 1, "w": 2, "": 2, "l": 4, "s": 4, "d": 8, "p": 12, "x": 12}  # of .ds and .dcb, by suffix
_LARGEST_FILL_ELEMENT = 8  # bytes
_LARGEST_ALIGNMENT_POWER = 63
_SECTION_DIRECTIVE = re.compile(r"\.(text|data|rodata|bss|section|pushsection|popsection|previous)\b", re.I)
_UNSTORED_SECTION = re.compile(r"\.bss|nobits")
_TOO_MANY_SIGNS = re.compile(rf"(?:[-+~!]\s*+){{{limits.EXPRESSION_DEPTH + 1}}}")
# Metadata is parsed here only if it may have an alias or be deep, since parsing is slow.
_SUSPECT_YAML = re.compile(r"\*[\w-]|^\s{32}|(?:[-?] +){8}", re.M)
_SUSPECT_BRACKET_DEPTH = 8
_DIRECTIVE = Kind.DIRECTIVE  # reading a member of an enum is slow, and this is read for each statement


def check_sizes(program: FlatProgram) -> None:
    """Rejects a program with too complex an expression, too much data, or too intricate metadata.

    Sizes that depend on addresses are not known here. clang is stopped if those pass the limit.
    """
    reserved = 0
    is_stored = True  # the current section takes room in the file
    for statement in program.statements:
        may_be_too_complex = len(statement.text) > limits.EXPRESSION_DEPTH and statement.kind is not Kind.RAW
        if may_be_too_complex and (excess := _excess_of_expression(statement.text)):
            program.reject(statement.finding("limit", f"an expression here is {excess}"))
            return
        if statement.kind is not _DIRECTIVE:
            continue
        if _SECTION_DIRECTIVE.match(statement.text):
            is_stored = not _UNSTORED_SECTION.search(statement.text)
        elif is_stored:
            reserved = _reserved_after(statement, reserved)
            if reserved > limits.SECTION_BYTES:
                message = f"this takes the sections to {reserved:,} bytes; the limit is {limits.SECTION_BYTES >> 20} MB"
                program.reject(statement.finding("limit", message))
                return
    program.reserved_bytes = reserved
    _check_metadata(program)


def _excess_of_expression(text: str) -> str | None:
    """The limit that an expression in a statement is past, if any. clang would run out of stack on it."""
    if '"' in text:
        text = re.sub(STRING, "", text)
    if len(text) > limits.EXPRESSION_BYTES and max(map(len, text.split(","))) > limits.EXPRESSION_BYTES:
        return f"longer than the limit of {limits.EXPRESSION_BYTES:,} bytes"
    if bracket_depth(text) > limits.EXPRESSION_DEPTH or _TOO_MANY_SIGNS.search(text):
        return f"nested more deeply than the limit of {limits.EXPRESSION_DEPTH}"
    return None


def _reserved_after(statement: Statement, reserved: int) -> int:
    """The bytes that are reserved after a directive, given those before it."""
    directive = _RESERVING_DIRECTIVE.match(statement.text)
    if directive is None:
        return reserved
    match directive["name"].lower():
        case "incbin":
            return reserved + _included_bytes(statement)
        case "fill":
            element_bytes = min(_operand(statement, 1, default=1), _LARGEST_FILL_ELEMENT)
            return reserved + _operand(statement, 0) * element_bytes
        case "ds" | "dcb":
            suffix = (directive["suffix"] or "").lower()
            return reserved + _operand(statement, 0) * _ELEMENT_BYTES.get(suffix, 1)
        case "p2align":
            return max(reserved, 1 << min(_operand(statement, 0), _LARGEST_ALIGNMENT_POWER))
        case "org" | "align" | "balign":
            return max(reserved, _operand(statement, 0))
    return reserved + _operand(statement, 0)


def _operand(statement: Statement, position: int, default: int = 0) -> int:
    """The value of a directive's operand. One that is negative, or not known before assembly, counts as 0."""
    operands = statement.rest.split(",")
    if position >= len(operands):
        return default
    value = try_evaluate(operands[position], statement.values)
    return max(value or 0, 0)


def _included_bytes(statement: Statement) -> int:
    """The size of an .incbin's file, unless it gives a count of its own."""
    escaped_path, _, skip_and_count = statement.rest.removeprefix('"').rpartition('"')
    path = re.sub(r"\\(.)", r"\1", escaped_path)
    has_count = skip_and_count.count(",") >= 2
    return os.path.getsize(path) if not has_count and os.path.isfile(path) else 0


def _check_metadata(program: FlatProgram) -> None:
    """Rejects YAML that is past a limit. Its other faults are left to clang and to the rules."""
    for block in program.raw_blocks(".amdgpu_metadata"):
        text = block.text
        if not _SUSPECT_YAML.search(text) and bracket_depth(text) <= _SUSPECT_BRACKET_DEPTH:
            continue
        try:
            YamlBlock(block)
        except YamlError as error:
            if error.finding.rule == "limit":
                program.reject(error.finding)

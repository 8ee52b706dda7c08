"""What a flat program asks clang to make, held to the limits before clang is run."""

import os
import re
from itertools import accumulate

from gcnasm import limits
from gcnasm.frontend.declarations import YamlBlock, YamlError, raw_blocks
from gcnasm.frontend.expressions import try_evaluate
from gcnasm.frontend.source import STRING
from gcnasm.frontend.statements import FlatProgram, Kind, Statement

_SIZES = {"b": 1, "w": 2, "": 2, "l": 4, "s": 4, "d": 8, "p": 12, "x": 12}
_RESERVES = re.compile(r"\.(fill|space|skip|zero|nops|org|incbin|p2align|b?align|ds|dcb)(?:[wl]|\.(\w))?\s", re.I)
_UNARY = re.compile(rf"(?:[-+~!]\s*+){{{limits.EXPRESSION_DEPTH + 1}}}")
_SECTION = re.compile(r"\.(text|data|rodata|bss|section|pushsection|popsection|previous)\b", re.I)
_ODD_YAML = re.compile(r"\*[\w-]|^\s{32}|(?:[-?] +){8}", re.M)  # it may have an alias, or be deep


def check_sizes(program: FlatProgram) -> None:
    """Sizes that depend on addresses are not known here. clang is stopped if those pass the limit."""
    total, is_stored = 0, True
    for statement in program.statements:
        is_long = len(statement.text) > limits.EXPRESSION_DEPTH and statement.kind is not Kind.RAW
        if is_long and (excess := _too_complex(statement.text)):
            return program.reject(statement.finding("limit", f"an expression here is {excess}"))
        if statement.kind is not Kind.DIRECTIVE:
            continue
        if _SECTION.match(statement.text):
            is_stored = not re.search(r"\.bss|nobits", statement.text)
        elif is_stored and (match := _RESERVES.match(statement.text)):
            total = _after(total, match[1].lower(), (match[2] or "").lower(), statement)
            if total > limits.SECTION_BYTES:
                message = f"this takes the sections to {total:,} bytes; the limit is {limits.SECTION_BYTES >> 20} MB"
                return program.reject(statement.finding("limit", message))
    program.reserved_bytes = total
    for start, end in raw_blocks(program.statements, ".amdgpu_metadata"):
        lines = program.statements[start + 1 : end]
        text = "\n".join(one.text for one in lines)
        if _ODD_YAML.search(text) or _depth(text) > 8:
            try:
                YamlBlock(program.statements[start], lines)
            except YamlError as error:
                if error.finding.rule == "limit":
                    program.reject(error.finding)
    return None


def _depth(text: str) -> int:
    return max(accumulate(1 if bracket in "([{" else -1 for bracket in re.findall(r"[][(){}]", text)), default=0)


def _too_complex(text: str) -> str | None:
    """clang would run out of stack."""
    text = re.sub(STRING, "", text) if '"' in text else text
    if len(text) > limits.EXPRESSION_BYTES and max(map(len, text.split(","))) > limits.EXPRESSION_BYTES:
        return f"longer than the limit of {limits.EXPRESSION_BYTES:,} bytes"
    is_deep = _depth(text) > limits.EXPRESSION_DEPTH
    return f"nested more deeply than the limit of {limits.EXPRESSION_DEPTH}" if is_deep or _UNARY.search(text) else None


def _after(total: int, directive: str, suffix: str, statement: Statement) -> int:
    """The bytes reserved so far, with those of one more directive."""
    if directive == "incbin":
        name, _, rest = statement.rest[1:].rpartition('"')
        path = re.sub(r"\\(.)", r"\1", name)
        return total + (os.path.getsize(path) if rest.count(",") < 2 and os.path.isfile(path) else 0)
    count, size, *_ = (max(try_evaluate(one, statement.values) or 0, 0) for one in f"{statement.rest},1".split(",")[:2])
    if directive == "fill":
        return total + count * min(size, 8)
    if directive in ("ds", "dcb"):
        return total + count * _SIZES.get(suffix, 1)
    if directive == "org" or "align" in directive:
        return max(total, 1 << min(count, 63) if directive == "p2align" else count)
    return total + count

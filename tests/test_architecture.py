"""Outside gcnasm/isa, nothing works out what an instruction does, or what a processor has, from a name."""

import ast
import re
from pathlib import Path

import pytest

import gcnasm
from gcnasm.isa.operations import operation_names

PACKAGE = Path(gcnasm.__file__).parent
SOURCES = sorted(path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE / "isa")
LOOKS_INSIDE = {"startswith", "endswith", "replace", "removeprefix", "removesuffix", "split", "partition", "find"}
MATCHES = {"match", "fullmatch", "search", "findall", "finditer", "sub"}
# Spellings, which may be shown and looked up but not tested; and canonical names, which may also be compared whole.
SPELLING = re.compile(r"(.*\.)?mnemonic|(.*\.)?(form|inst)\.(encoding(\.name)?|name|suffix)|.*\.family|.*target\.name")
CANONICAL = re.compile(r"(.*\.)?operation\.(name|base)")
PATTERN_OVER_MNEMONICS = re.compile(r"(^|[|(])(\[sv\]|[sv]|ds)_[\w(.\\]")


def is_name(node, *kinds):
    return isinstance(node, ast.Name | ast.Attribute) and any(kind.fullmatch(ast.unparse(node)) for kind in kinds)


def texts(node):
    """The strings of a literal, or of a literal collection."""
    members = node.elts if isinstance(node, ast.Tuple | ast.List | ast.Set) else [node]
    return [member.value for member in members if isinstance(member, ast.Constant) and isinstance(member.value, str)]


def is_constant(node):
    return bool(texts(node)) or (isinstance(node, ast.Name) and node.id.lstrip("_").isupper())


def fault_of(node):
    if isinstance(node, ast.Subscript) and is_name(node.value, SPELLING, CANONICAL):
        return "takes a name apart"
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        if node.func.attr in LOOKS_INSIDE and is_name(node.func.value, SPELLING, CANONICAL):
            return "looks inside a name"
        if node.func.attr in MATCHES and any(is_name(argument, SPELLING, CANONICAL) for argument in node.args):
            return "matches a name against a pattern"
        patterns = texts(node.args[0]) if ast.unparse(node.func).startswith("re.") and node.args else []
        if any(map(PATTERN_OVER_MNEMONICS.search, patterns)):
            return "has a pattern over mnemonics"
    if isinstance(node, ast.Compare):
        sides = [node.left, *node.comparators]
        if isinstance(node.ops[0], ast.In | ast.NotIn) and is_name(sides[1], CANONICAL):
            return "looks inside a name"
        if any(is_name(side, SPELLING) for side in sides) and any(map(is_constant, sides)):
            return "tests a spelling"
        if any(is_name(side, CANONICAL) for side in sides):
            unknown = {text for side in sides for text in texts(side)} - set(operation_names())
            return f"names no operation: {unknown}" if unknown else None
    return None


def faults(source):
    found = ((node, fault_of(node)) for node in ast.walk(ast.parse(source)))
    return [f"line {node.lineno} {fault}" for node, fault in found if fault]


def test_no_package_but_isa_tests_a_name():
    found = {str(path.relative_to(PACKAGE)): faults(path.read_text()) for path in SOURCES}
    assert {name: some for name, some in found.items() if some} == {}


@pytest.mark.parametrize(
    "line",
    [
        'inst.mnemonic == "s_nop"',
        '"d16" in inst.mnemonic',
        'mnemonic.startswith("v_")',
        'inst.mnemonic[0] == "v"',
        'inst.encoding.name in ("DS", "FLAT")',
        'target.family == "gfx8"',
        'ops.target.name == "gfx950"',
        "_COPY.fullmatch(inst.operation.name)",
        '"mfma" in operation.name',
        'operation.name == "s_nopp"',
        're.compile(r"v_(perm|pack).*")',
    ],
)
def test_each_kind_of_test_is_found(line):
    assert faults(line)

"""Spellings that older assemblers took and clang 22 does not, mended on the way; and dialects that are not LLVM's."""

import re
from dataclasses import replace

from gcnasm.diagnostics import Diagnostic, UsageError
from gcnasm.frontend.descriptors import mend_descriptors
from gcnasm.frontend.expressions import try_evaluate
from gcnasm.frontend.flipped_bits import label_flips
from gcnasm.frontend.operands import arguments
from gcnasm.frontend.source import Line
from gcnasm.frontend.statements import FlatProgram, Kind, Statement
from gcnasm.isa import TRIPLE, Target, parse_target

_FOREIGN = {
    r"\.(amd|amdcl2|gallium|rocm|rawcode|32bit|64bit)\s*$|\.gpu\s+\w|\.arch\s+(?i:gcn|rdna)|\.(config|kcode)\s*$": "CLRX assembly",
    r"shader\s+\w+\s*$|asic\s*\(": "AMD's SP3",
    r"module\s+&|(prog\s+)?kernel\s+&": "HSAIL",
    r"\.target\s+sm_|\.(visible\s+\.)?entry\s": "NVIDIA's PTX",
    r"target\s+(triple|datalayout)\s*=|define\s.*@\w+\(": "LLVM IR",
    r"\.(intel|att)_syntax\b|(mov|push|sub)[ql]\s+[%$]": "x86 assembly",
    r'(extern\s+"C"\s+)?(__global__|__kernel)\s': "HIP or OpenCL C",
}
_FOREIGN_LINES = 200
_LOOKS_UNLIKE_TEXT = re.compile(
    r"""(\.(?:name|symbol|type_name)\s*:\s*)(['"]?(?:y|n|yes|no|on|off|true|false|inf|nan|\d+)['"]?\s*(?:[,}]|$))""",
    re.I,
)


def foreign_dialect(lines: list[Line]) -> Diagnostic | None:
    for line in lines[:_FOREIGN_LINES]:
        text = line.text.strip()
        if text.startswith((".macro", ".include")):  # from here on, any word may be a macro
            return None
        for pattern, name in _FOREIGN.items():
            if re.match(pattern, text):
                message = f"this is {name}, and gcnasm reads the assembly of LLVM's AMDGPU back end"
                hint = "build it with its own tools; gcnasm can then lint, run and disassemble an HSA code object"
                return Diagnostic("foreign-dialect", message, line.source.origin(line.number), hint)
    return None


def parse_declared_target(text: str) -> Target:
    """It takes code object v3's `gfx906+xnack+sram-ecc` too. Raises UsageError."""
    name, *old_modes = re.split(r"\+(?=[a-z])", text[text.find("gfx") :].strip("\"' "))
    return parse_target(name + "".join(f":{mode.replace('-', '')}+" for mode in old_modes))


def mend(program: FlatProgram) -> None:
    """Settles the modes that the target leaves open, and rewrites statements in place."""
    label_flips(program)
    mend_descriptors(program)
    statements, declarations = program.statements, []
    for at, one in enumerate(statements):
        if one.kind is Kind.INSTRUCTION:
            if one.text[:7].lower() == "global_" and "off" not in one.text.replace("offset", ""):
                statements[at] = _without_pair(one)
        elif one.kind is Kind.RAW:
            text = _LOOKS_UNLIKE_TEXT.sub(r"\1!str \2", one.text).replace(
                "amdgcn--amdhsa", TRIPLE + "-" * ("amdhsa--" not in one.text)
            )
            statements[at] = one._replace(text=_without_withdrawn(text, program.target))
        elif one.text.startswith(".amdgcn_target"):
            declarations.append(at)
            _adopt_target(program, one)
        elif re.fullmatch(r"\.amdhsa_code_object_version\s+[23]", one.text):
            statements[at] = one._replace(text=".amdhsa_code_object_version 5")
    for one in statements if program.target.xnack is None and "xnack" in program.target.modes else ():
        if one.text.startswith(".amdhsa_reserve_xnack_mask") and try_evaluate(one.rest, one.values) == 0:
            program.target = replace(program.target, xnack=False)
            message = (
                f"this is only right with XNACK off, which the target left open, so it is built for {program.target}"
            )
            hint = f"say --target {program.target}, or delete this line to run with XNACK on too"
            program.findings.append(one.finding("implied-xnack", message, hint, severity="warning"))
            break
    for at in declarations:
        statements[at] = statements[at]._replace(text=f'.amdgcn_target "{TRIPLE}--{program.target}"')


def _adopt_target(program: FlatProgram, statement: Statement) -> None:
    target = program.target
    try:
        named = parse_declared_target(statement.rest)
    except UsageError as error:
        program.findings.append(statement.finding("target-mismatch", str(error)))
        return
    if named.name != target.name or not named.runs(target):
        message = f"the source is for {named}, and it is being built for {target}"
        program.findings.append(
            statement.finding("target-mismatch", message, f"build with --target {named}, or delete this line")
        )
    else:
        xnack, sramecc = (
            theirs if ours is None else ours
            for ours, theirs in ((target.xnack, named.xnack), (target.sramecc, named.sramecc))
        )
        program.target = replace(target, xnack=xnack, sramecc=sramecc)


def _without_withdrawn(line: str, target: Target) -> str:
    """A line of metadata, with the processor that the code is built for in place of an early version of it."""
    if "amdhsa.target" in line:
        for name in target.withdrawn:
            line = line.replace(name, target.name)
    return line


def _without_pair(statement: Statement) -> Statement:
    """Assemblers of 2019 took a VGPR pair as the offset beside a scalar base, and used its low half."""
    operands = [arg for arg in arguments(statement) if arg.kind != "modifier"]
    place = int(len(operands) == 4 or ("load" in statement.head and len(operands) == 3))
    if len(operands) < 2 or operands[-1].kind != "s" or (operands[place].kind, operands[place].dwords) != ("v", 2):
        return statement
    text, pair = statement.text, operands[place].text
    start = text.index(pair, text.index(operands[0].text, len(statement.head)) + len(operands[0].text) * place)
    return statement._replace(text=f"{text[:start]}{pair.partition(':')[0]}]{text[start + len(pair) :]}")

"""Recognises a file that is not LLVM's AMDGPU assembly at all, so that it gets one finding and not hundreds."""

import re

from gcnasm.diagnostics import Diagnostic
from gcnasm.frontend.source import Body

# For each language, patterns for the start of a line that only it has.
_TELLTALES = {
    "CLRX assembly": (
        r"\.(amd|amdcl2|gallium|rocm|rawcode|32bit|64bit)\s*$",
        r"\.gpu\s+\w",
        r"\.arch\s+(?i:gcn|rdna)",
        r"\.(config|kcode)\s*$",
    ),
    "AMD's SP3": (r"shader\s+\w+\s*$", r"asic\s*\("),
    "HSAIL": (r"module\s+&", r"(prog\s+)?kernel\s+&"),
    "NVIDIA's PTX": (r"\.target\s+sm_", r"\.(visible\s+\.)?entry\s"),
    "LLVM IR": (r"target\s+(triple|datalayout)\s*=", r"define\s.*@\w+\("),
    "x86 assembly": (r"\.(intel|att)_syntax\b", r"(mov|push|sub)[ql]\s+[%$]"),
    "HIP or OpenCL C": (r'(extern\s+"C"\s+)?(__global__|__kernel)\s',),
}
_LINES_EXAMINED = 200


def foreign_dialect(lines: Body) -> Diagnostic | None:
    """A finding that names the language of a source, if its first lines show it to be another."""
    patterns = {language: re.compile("|".join(telltales)) for language, telltales in _TELLTALES.items()}
    for written, line in lines[:_LINES_EXAMINED]:
        text = written.strip()
        if text.startswith((".macro", ".include")):  # from here on, any word may be a macro
            return None
        for language, pattern in patterns.items():
            if pattern.match(text):
                message = f"this is {language}, and gcnasm reads the assembly of LLVM's AMDGPU back end"
                hint = "build it with its own tools; gcnasm can then lint, run and disassemble an HSA code object"
                return Diagnostic("foreign-dialect", message, line.source.origin(line.number), hint)
    return None

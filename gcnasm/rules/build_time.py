"""The ids of what the front end and the assembler report, each with its line in the manual."""

from typing import NamedTuple


class BuildRule(NamedTuple):
    """What one id stands for. Where one line of source can show the fault, it has that line and its correction."""

    finds: str
    wrong: str = ""
    right: str = ""


EXAMPLE_TARGET = "gfx906"  # the one on which the examples are wrong, and right
BUILD_RULES = {
    "unsupported-instruction": BuildRule(
        "The target lacks this instruction in this form. `--fix` respells it if only the name differs.",
        "v_add_nc_u32 v1, v0, v0",
        "v_add_u32 v1, v0, v0",
    ),
    "unsupported-operand": BuildRule(
        "The instruction cannot take this operand on the target.", "s_mov_b32 s4, v0", "v_readfirstlane_b32 s4, v0"
    ),
    "unsupported-modifier": BuildRule(
        "The instruction has no such modifier on the target.",
        "global_load_dword v1, v0, s[0:1] dlc",
        "global_load_dword v1, v0, s[0:1] glc",
    ),
    "unknown-instruction": BuildRule(
        "No target has this mnemonic, and no macro has the name.", "v_move_b32 v1, 0", "v_mov_b32 v1, 0"
    ),
    "constant-bus": BuildRule(
        "A vector instruction reads more SGPRs and literals than the target allows.",
        "v_fma_f32 v1, s0, s1, v0",
        "v_fma_f32 v1, s0, v0, v0",
    ),
    "register-alignment": BuildRule(
        "A run of registers does not start where the target needs it to.", "s_mov_b64 s[5:6], 0", "s_mov_b64 s[6:7], 0"
    ),
    "register-range": BuildRule("The target has no such register.", "v_mov_b32 v256, 0", "v_mov_b32 v25, 0"),
    "offset-range": BuildRule(
        "An `offset:` does not fit its field. For buffer instructions clang silently drops the upper bits.",
        "global_load_dword v1, v0, s[0:1] offset:4096",
        "global_load_dword v1, v0, s[0:1] offset:4092",
    ),
    "undefined-symbol": BuildRule("A symbol has no value.", "v_mov_b32 v[sum], 0", "v_mov_b32 v[1], 0"),
    "size-dependent": BuildRule(
        "A condition or count depends on an address, which is not known until the code is encoded."
    ),
    "missing-include": BuildRule("A file that the source names cannot be found or read."),
    "syntax": BuildRule("The macro language is used wrongly."),
    "error-directive": BuildRule("The source stopped itself, with `.error`, `.err` or `.abort`."),
    "warning-directive": BuildRule("The source says something with `.warning`."),
    "altmacro-bare-name": BuildRule(
        "Under `.altmacro`, clang 22 would replace a bare word that clang 14 and gcnasm leave alone."
    ),
    "implied-xnack": BuildRule(
        "The source is only right with XNACK off, and the target left that open. It is built for `:xnack-`."
    ),
    "target-mismatch": BuildRule("`.amdgcn_target` names another processor or mode than the one being built for."),
    "foreign-dialect": BuildRule("The file is in another assembler's dialect, or another language."),
    "stray-character": BuildRule("The code has a no-break space, a curly quote or a similar character in it."),
    "preprocessor": BuildRule("The C preprocessor reports a fault in a `.S` file."),
    "limit": BuildRule("The source is past one of gcnasm's limits."),
    "assembler": BuildRule("clang reports a fault. The message is clang's own."),
    "linker": BuildRule("lld reports a fault. The message is lld's own."),
    "code-object": BuildRule("The result cannot be read as a code object."),
}

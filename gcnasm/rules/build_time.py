"""The ids of what the front end and the assembler report, each with its page in the manual."""

from textwrap import indent
from typing import NamedTuple


class BuildRule(NamedTuple):
    """What one id stands for, with some lines that have the fault and their correction."""

    finds: str
    wrong: str
    right: str
    setting: str = ""  # what else the example needs

    @property
    def page(self) -> str:
        introduction = f"For example, {self.setting}:" if self.setting else "For example:"
        wrong, right = (indent(code, "    ") for code in (self.wrong, self.right))
        return "\n\n".join([self.finds, introduction, wrong, "Write instead:", right])


EXAMPLE_TARGET = "gfx906"  # the one on which the examples are wrong, and right
BUILD_RULES = {
    "unsupported-instruction": BuildRule(
        "The target lacks this instruction in this form. `--fix` rewrites it where that is exact, and `gcnasm port`\n"
        "rewrites the whole kernel.",
        "v_add_nc_u32 v1, v0, v0",
        "v_add_u32 v1, v0, v0",
    ),
    "unsupported-operand": BuildRule(
        "The instruction cannot take this operand on the target.", "s_mov_b32 s4, v0", "v_readfirstlane_b32 s4, v0"
    ),
    "unsupported-modifier": BuildRule(
        "The instruction has no such modifier on the target.",
        "global_load_dword v1, v0, s[0:1] dlc",
        "global_load_dword v1, v0, s[0:1]",
    ),
    "unknown-instruction": BuildRule(
        "No target has this mnemonic, and no macro has the name.", "v_move_b32 v1, 0", "v_mov_b32 v1, 0"
    ),
    "constant-bus": BuildRule(
        "A vector instruction reads more SGPRs and literals than the target allows.",
        "v_fma_f32 v1, s0, s1, v0",
        "v_mov_b32 v1, s1\nv_fma_f32 v1, s0, v1, v0",
    ),
    "register-alignment": BuildRule(
        "A run of registers does not start where the target needs it to.", "s_mov_b64 s[5:6], 0", "s_mov_b64 s[6:7], 0"
    ),
    "register-range": BuildRule("The target has no such register.", "v_mov_b32 v256, 0", "v_mov_b32 v25, 0"),
    "offset-range": BuildRule(
        "An `offset:` does not fit its field. For buffer instructions clang silently drops the upper bits.",
        "global_load_dword v1, v0, s[0:1] offset:4096",
        "v_add_u32 v1, 4096, v0\nglobal_load_dword v1, v1, s[0:1]",
    ),
    "undefined-symbol": BuildRule(
        "A symbol has no value, or a macro has no such parameter. Each name is reported once.",
        "v_mov_b32 v[sum], 0",
        "sum = 1\nv_mov_b32 v[sum], 0",
    ),
    "size-dependent": BuildRule(
        "A condition or count depends on an address, which is not known until the code is encoded.",
        ".if (. - k) % 8\n  s_nop 0\n.endif",
        ".p2align 3",
    ),
    "missing-include": BuildRule(
        "A file that the source names cannot be found or read.",
        '.include "macros.inc"',
        '.include "include/macros.inc"',
        "beside `include/macros.inc`",
    ),
    "syntax": BuildRule("The macro language is used wrongly.", ".rept 2\n  s_nop 0", ".rept 2\n  s_nop 0\n.endr"),
    "error-directive": BuildRule(
        "The source stopped itself, with `.error`, `.err` or `.abort`.",
        'TILE = 24\n.if TILE % 16\n  .error "TILE must be a multiple of 16"\n.endif',
        'TILE = 32\n.if TILE % 16\n  .error "TILE must be a multiple of 16"\n.endif',
    ),
    "warning-directive": BuildRule(
        "The source says something with `.warning`.",
        'TILE = 8\n.if TILE < 16\n  .warning "a small TILE is slow"\n.endif',
        'TILE = 16\n.if TILE < 16\n  .warning "a small TILE is slow"\n.endif',
    ),
    "altmacro-bare-name": BuildRule(
        "Under `.altmacro`, clang 22 would replace a bare word that clang 14 and gcnasm leave alone.",
        ".altmacro\n.macro load offset\n  ds_read_b32 v1, v0 offset:\\offset\n.endm\nload 4",
        ".altmacro\n.macro load bytes\n  ds_read_b32 v1, v0 offset:\\bytes\n.endm\nload 4",
    ),
    "implied-xnack": BuildRule(
        "The source is only right with XNACK off, and the target left that open. It is built for `:xnack-`.",
        ".amdhsa_reserve_xnack_mask 0",
        ".amdhsa_reserve_xnack_mask 1",
        "on gfx906",
    ),
    "target-mismatch": BuildRule(
        "`.amdgcn_target` names another processor or mode than the one being built for.",
        '.amdgcn_target "amdgcn-amd-amdhsa--gfx900"',
        '.amdgcn_target "amdgcn-amd-amdhsa--gfx906"',
    ),
    "foreign-dialect": BuildRule(
        "The file is in another assembler's dialect, or another language.",
        ".gpu gfx906",
        '.amdgcn_target "amdgcn-amd-amdhsa--gfx906"',
    ),
    "stray-character": BuildRule(
        "The code has a no-break space, a curly quote or a similar character in it.",
        "s_mov_b32 s4, \N{EN DASH}1",
        "s_mov_b32 s4, -1",
    ),
    "preprocessor": BuildRule(
        "The C preprocessor reports a fault in a `.S` file.",
        "#ifdef SLOW\n  s_nop 7",
        "#ifdef SLOW\n  s_nop 7\n#endif",
        "in `k.S`",
    ),
    "limit": BuildRule(
        "The source is past one of gcnasm's limits.",
        ".macro pause n\n  s_nop 0\n  pause \\n-1\n.endm\npause 3",
        ".macro pause n\n  .if \\n\n    s_nop 0\n    pause \\n-1\n  .endif\n.endm\npause 3",
    ),
    "assembler": BuildRule(
        "clang reports a fault. The message is clang's own.",
        ".rept 2\n  s_cbranch_execz skip\n  skip:\n.endr",
        ".rept 2\n  s_cbranch_execz 1f\n  1:\n.endr",
    ),
    "linker": BuildRule(
        "lld reports a fault. The message is lld's own.",
        "here:\ns_mov_b32 s4, here@abs32@lo",
        "here:\ns_getpc_b64 s[4:5]\ns_add_u32 s4, s4, here@rel32@lo+4\ns_addc_u32 s5, s5, here@rel32@hi+12",
    ),
    "code-object": BuildRule(
        "The result cannot be read as a code object.",
        '.pushsection .note.mine, "a", @note\n.long 7, 1, 32\n.asciz "AMDGPU"\n.byte 0, 0x81, 0, 0, 0\n.popsection',
        '.pushsection .note.mine, "a", @note\n.long 7, 1, 32\n.asciz "AMDGPU"\n.byte 0, 0x80, 0, 0, 0\n.popsection',
        "with metadata in raw bytes, whose MessagePack map lacks its one entry",
    ),
}

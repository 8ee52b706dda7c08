"""Finds out which modifiers and aliases LLVM's assembler takes, by giving it lines to try."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gcnasm.isa.tables import split_suffix
from gcnasm.isa.targets import Target
from tools.generate.tables import llvm
from tools.generate.tables.rows import Row

_CACHE = ["glc", "slc", "dlc", "scc", "sc0", "sc1", "nt", "nv", "th:TH_DEFAULT", "scope:SCOPE_DEV"]
_PACKED = ["op_sel:[0,0]", "op_sel_hi:[0,0]", "neg_lo:[0,0]", "neg_hi:[0,0]"]
_DPP_CONTROLS = [
    "quad_perm:[0,1,2,3]", "row_shl:1", "row_shr:1", "row_ror:1", "wave_shl:1", "wave_shr:1", "wave_rol:1",
    "wave_ror:1", "row_mirror", "row_half_mirror", "row_bcast:15", "row_newbcast:1", "row_share:1", "row_xmask:1",
    "dpp8:[0,1,2,3,4,5,6,7]",
]  # fmt: skip
_DPP_OPTIONS = ["row_mask:1", "bank_mask:1", "bound_ctrl:1", "fi:1"]  # these follow the control
# The modifiers to try on the encodings that each pattern matches.
_MODIFIERS = {
    "SMEM": ["offset:0", *_CACHE],
    "DS": ["offset:0", "offset0:0", "offset1:0", "gds"],
    "FLAT|GLOBAL|SCRATCH": ["offset:0", *_CACHE],
    "MUBUF": ["offset:0", *_CACHE],
    "MTBUF": ["offset:0", "format:1", *_CACHE],
    "VOP3|VOP3_DPP": ["clamp", "mul:2", "op_sel:[0,0]", "high", "bitop3:1", "byte_sel:1"],
    "VOP3P|VOP3P_DPP|MAI_SCALE": ["clamp", *_PACKED, "cbsz:0", "abid:0", "blgp:0", "neg:[0,0,0]", "index_key:0"],
    "VINTERP": ["clamp", "op_sel:[0,0]", "wait_exp:1"],
    ".*_SDWA": ["clamp", "mul:2", "dst_sel:DWORD", "dst_unused:UNUSED_PAD", "src0_sel:DWORD", "src1_sel:DWORD"],
    ".*_DPP": [*_DPP_CONTROLS, *_DPP_OPTIONS],
}
# A sample that has one of these needs it, so it is not tried.
_FIXED_FLAGS = ("offen", "idxen", "lds", "tfe", "gds", "th:TH_ATOMIC_RETURN", *_CACHE)
# Modifiers that a sample has, but that a probe must supply or leave out itself.
_OPTIONAL = re.compile(
    r" (\w+_sel(_hi)?|dst_unused|row_mask|bank_mask|format|quad_perm|row_newbcast|offset|wait_exp):\S+"
)
_NO_SUCH_MNEMONIC = re.compile("invalid instruction|instruction not supported")  # how the assembler says so
_IMAGE_OPERANDS = "v0, v0, s[0:7] dmask:1 dim:SQ_RSRC_IMG_1D"
_UNPRINTED_ALIASES = {"v_mul_lo_i32": "v_mul_lo_u32"}  # LLVM prints these as they were written


class _ModifierProbe(NamedTuple):
    row: Row
    modifier: str  # as the tables name it
    line: str


class _AliasProbe(NamedTuple):
    word: str
    line: str


def add_modifiers(target: Target, rows: list[Row]) -> None:
    """Fills in the `modifiers` of each row."""
    by_wave_size: dict[int, list[_ModifierProbe]] = defaultdict(list)
    for row in rows:
        _mnemonic, *words = _bare_sample(row).split()
        row.modifiers = [word.partition(":")[0] for word in words if word in _FIXED_FLAGS]
        by_wave_size[row.wave or target.wave_size] += _modifier_probes(row)
    for wave_size, probes in by_wave_size.items():
        answers = llvm.assemble(target, wave_size, [probe.line for probe in probes])
        for probe, answer in zip(probes, answers, strict=True):
            if answer.is_accepted and probe.modifier not in probe.row.modifiers:
                probe.row.modifiers.append(probe.modifier)


def _bare_sample(row: Row) -> str:
    return _OPTIONAL.sub("", row.sample)


def _modifier_probes(row: Row) -> Iterator[_ModifierProbe]:
    for pattern, modifiers in _MODIFIERS.items():
        if re.fullmatch(pattern, row.encoding):
            for text in modifiers:
                name = text.partition(":")[0]
                line = _with_suffix(row, _sample_with(row, text))
                yield _ModifierProbe(row, "omod" if name == "mul" else name, line)


def _sample_with(row: Row, modifier: str) -> str:
    """A row's sample, with a modifier where the assembler expects it. DPP needs a control as well."""
    sample = _bare_sample(row)
    if "DPP" in row.encoding and modifier not in _DPP_CONTROLS:
        control = "row_newbcast:1" if "row_newbcast" in row.sample else "row_mirror"
        return f"{sample} {control} {modifier}" if modifier in _DPP_OPTIONS else f"{sample} {modifier} {control}"
    if modifier.startswith("format"):
        later = "idxen|offen"
    elif modifier.startswith("offset"):
        later = r"glc|sc0|th:\w+|lds|tfe|gds"
    else:
        later = "lds|tfe"
    return re.sub(rf"( (?:{later})\b|$)", rf" {modifier}\1", sample, count=1)


def _with_suffix(row: Row, line: str) -> str:
    """Keeps the assembler from choosing another encoding for the few SDWA forms that LLVM prints without a suffix."""
    if row.encoding.endswith("SDWA") and not row.suffix:
        return line.replace(row.mnemonic, f"{row.mnemonic}_sdwa", 1)
    return line


def find_aliases(target: Target, rows: list[Row], words: set[str]) -> list[tuple[str, ...]]:
    """The words that the assembler knows and the rows do not, each with the mnemonic that it stands for."""
    unknown = sorted(words - {row.mnemonic for row in rows})
    answers = llvm.assemble(target, target.wave_size, unknown)
    aliases = [word for word, answer in zip(unknown, answers, strict=True) if not _NO_SUCH_MNEMONIC.match(answer.text)]

    # Each is tried with the operands of every row like it. The assembler prints what it takes under the real mnemonic.
    vector_operands = _operand_lists([row for row in rows if row.mnemonic.startswith("v")])
    other_operands = [*_operand_lists([row for row in rows if not row.mnemonic.startswith("v")]), _IMAGE_OPERANDS]
    probes = [
        _AliasProbe(alias, f"{alias} {operands}")
        for alias in aliases
        for operands in (vector_operands if alias.startswith("v") else other_operands)
    ]
    mnemonics = dict(_UNPRINTED_ALIASES)
    answers = llvm.assemble(target, target.wave_size, [probe.line for probe in probes])
    for probe, answer in zip(probes, answers, strict=True):
        if answer.is_accepted:
            mnemonic, _ = split_suffix(answer.text.split()[0])
            if mnemonic != probe.word:
                mnemonics.setdefault(probe.word, mnemonic)
    return [(alias, mnemonics[alias]) for alias in aliases]


def _operand_lists(rows: list[Row]) -> list[str]:
    """The distinct lists of operands in these rows' samples, leaving out DPP and SDWA."""
    lists = (_bare_sample(row).partition(" ")[2] for row in rows if row.suffix in ("", "e32", "e64"))
    return list(dict.fromkeys(lists))

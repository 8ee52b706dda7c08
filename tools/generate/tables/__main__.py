"""Writes isa_tables/instructions/ and isa_tables/aliases/ from LLVM 22, and then isa_tables/operations.tsv from those.

    python -m tools.generate.tables

Needs Debian's clang-22, llvm-22, llvm-22-dev and g++. It takes a few minutes.
"""

import json
import re
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

from gcnasm.files import ISA_TABLES
from gcnasm.isa.tables import split_suffix
from gcnasm.isa.targets import Target, all_targets
from tools.generate.tables import llvm, operations
from tools.generate.tables.rows import Row, rows_of

HEADERS = {
    "instructions": "mnemonic suffix operation encoding opcode when operands implicit modifiers flags targets",
    "aliases": "alias mnemonic targets",
}

CACHE = ["glc", "slc", "dlc", "scc", "sc0", "sc1", "nt", "nv", "th:TH_DEFAULT", "scope:SCOPE_DEV"]
PACKED = ["op_sel:[0,0]", "op_sel_hi:[0,0]", "neg_lo:[0,0]", "neg_hi:[0,0]"]
DPP_CONTROLS = [
    "quad_perm:[0,1,2,3]", "row_shl:1", "row_shr:1", "row_ror:1", "wave_shl:1", "wave_shr:1", "wave_rol:1",
    "wave_ror:1", "row_mirror", "row_half_mirror", "row_bcast:15", "row_newbcast:1", "row_share:1", "row_xmask:1",
    "dpp8:[0,1,2,3,4,5,6,7]",
]  # fmt: skip
# The modifiers to try on each encoding.
PROBES = {
    "SMEM": ["offset:0", *CACHE],
    "DS": ["offset:0", "offset0:0", "offset1:0", "gds"],
    "FLAT|GLOBAL|SCRATCH": ["offset:0", *CACHE],
    "MUBUF": ["offset:0", *CACHE],
    "MTBUF": ["offset:0", "format:1", *CACHE],
    "VOP3|VOP3_DPP": ["clamp", "mul:2", "op_sel:[0,0]", "high", "bitop3:1", "byte_sel:1"],
    "VOP3P|VOP3P_DPP|MAI_SCALE": ["clamp", *PACKED, "cbsz:0", "abid:0", "blgp:0", "neg:[0,0,0]", "index_key:0"],
    ".*_SDWA": ["clamp", "mul:2", "dst_sel:DWORD", "dst_unused:UNUSED_PAD", "src0_sel:DWORD", "src1_sel:DWORD"],
    ".*_DPP": [*DPP_CONTROLS, "row_mask:1", "bank_mask:1", "bound_ctrl:1", "fi:1"],
}
# Modifiers that a sample has, but that a probe must supply or leave out itself.
OPTIONAL = re.compile(r" (\w+_sel(_hi)?|dst_unused|row_mask|bank_mask|format|quad_perm|row_newbcast|offset):\S+")

# Aliases that the assembler compares in line, so that they are not among its strings, and no table has them.
MORE_WORDS = (
    "v_accvgpr_read v_accvgpr_write ds_subrev_u32 ds_subrev_u64 ds_subrev_rtn_u32 ds_subrev_rtn_u64 "
    "export v_dot4_i32_i8 v_dot8_i32_i4 v_dot2acc_f32_f16 v_add3_nc_u32 v_xor_add_u32"
).split()

Tables = dict[str, list[tuple[str, ...]]]


def add_modifiers(target: Target, rows: list[Row]) -> None:
    probes = []
    for row in rows:
        sample = OPTIONAL.sub("", row.sample)
        row.modifiers = [word for word in sample.split()[1:] if word in ("offen", "idxen", "lds", "tfe", "gds", *CACHE)]
        control = " row_newbcast:1" if "row_newbcast" in row.sample else " row_mirror"
        for pattern, modifiers in PROBES.items():
            for modifier in modifiers if re.fullmatch(pattern, row.encoding) else ():
                needs_control = "DPP" in row.encoding and modifier not in DPP_CONTROLS
                tail = f"{control} {modifier}" if modifier in PROBES[".*_DPP"] else f" {modifier}{control}"
                line = _insert(sample, modifier) if not needs_control else sample + tail
                probes.append((row, modifier, _with_suffix(row, line)))
    for (row, modifier, _), (accepted, _) in zip(
        probes, llvm.assemble(target.name, [p[2] for p in probes]), strict=True
    ):
        name = modifier.partition(":")[0].replace("mul", "omod")
        if accepted and name not in row.modifiers:
            row.modifiers.append(name)


def _insert(sample: str, modifier: str) -> str:
    """Adds a modifier where the assembler expects it: offsets come before cache bits, and those before lds."""
    if modifier.startswith("format"):
        return re.sub(r"( idxen| offen|$)", rf" {modifier}\1", sample, count=1)
    later = "glc|sc0|th:\\w+|lds|tfe|gds" if modifier.startswith("offset") else "lds|tfe"
    return re.sub(rf"( (?:{later})\b|$)", rf" {modifier}\1", sample, count=1)


def _with_suffix(row: Row, line: str) -> str:
    """Keeps the assembler from choosing another encoding for the few SDWA forms that LLVM prints bare."""
    bare = row.encoding.endswith("SDWA") and not row.suffix
    return line.replace(row.mnemonic, f"{row.mnemonic}_sdwa", 1) if bare else line


def find_aliases(target: Target, rows: list[Row], words: set[str]) -> list[tuple[str, ...]]:
    """The words that the assembler knows and the rows do not, each with the mnemonic that it stands for."""
    unknown = sorted(words - {row.mnemonic for row in rows})
    results = llvm.assemble(target.name, unknown)
    missing = re.compile("invalid instruction|instruction not supported")
    pending = [word for word, (_, text) in zip(unknown, results, strict=True) if not missing.match(text)]
    samples: dict[bool, dict[str, None]] = defaultdict(dict)
    for row in rows:
        if row.suffix in ("", "e32", "e64"):
            samples[row.mnemonic[0] == "v"][OPTIONAL.sub("", row.sample).partition(" ")[2]] = None
    samples[False]["v0, v0, s[0:7] dmask:1 dim:SQ_RSRC_IMG_1D"] = None
    probes = [(word, f"{word} {operands}") for word in pending for operands in samples[word[0] == "v"]]
    aliases = {"v_mul_lo_i32": "v_mul_lo_u32"}  # LLVM prints this one as it was written
    for (word, _), (accepted, text) in zip(probes, llvm.assemble(target.name, [p[1] for p in probes]), strict=True):
        if accepted and (mnemonic := split_suffix(text.split()[0])[0]) != word:
            aliases.setdefault(word, mnemonic)
    return [(word, aliases[word]) for word in pending]


def tables_of(target: Target, dumps: list[llvm.Dump], words: set[str]) -> Tables:
    rows = rows_of(target, dumps)
    add_modifiers(target, rows)
    return {"instructions": [row.columns() for row in rows], "aliases": find_aliases(target, rows, words)}


def write(kind: str, family: str, tables: dict[str, Tables]) -> None:
    members = [name for name, target in all_targets().items() if target.family == family]
    owners: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name in members:
        for row in dict.fromkeys(tables[name][kind]):
            owners[row].append(name)
    lines = ["\t".join((*row, "*" if names == members else " ".join(names))) for row, names in sorted(owners.items())]
    header = "\t".join(HEADERS[kind].split())
    (ISA_TABLES / kind / f"{family}.tsv").write_text("\n".join([header, *lines, ""]))


def main() -> None:
    targets = all_targets()
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor() as pool:
        dumps = dict(zip(targets, pool.map(llvm.dump, repeat(llvm.build_dumper(Path(folder))), targets), strict=True))
        words = llvm.parser_words() | {entry["text"].split()[0] for dump in dumps.values() for entry in dump}
        words = {split_suffix(word)[0] for word in words} | set(MORE_WORDS)
        twins: dict[str, list[str]] = defaultdict(list)
        for name, dump in dumps.items():
            twins[json.dumps(dump)].append(name)
        jobs = {names[0]: names for names in twins.values()}
        results = pool.map(tables_of, [targets[name] for name in jobs], [dumps[name] for name in jobs], repeat(words))
        tables = {name: result for names, result in zip(jobs.values(), results, strict=True) for name in names}
    for family in {target.family for target in targets.values()}:
        for kind in HEADERS:
            write(kind, family, tables)
    operations.main()


if __name__ == "__main__":
    main()

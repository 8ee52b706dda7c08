"""Writes isa_tables/instructions/ and isa_tables/aliases/ from LLVM 22, and then isa_tables/operations.tsv from those.

    python -m tools.generate.tables

Needs Debian's clang-22, llvm-22, llvm-22-dev and g++. It takes a few minutes.
"""

import json
import tempfile
from collections import defaultdict
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path

from gcnasm.files import ISA_TABLES
from gcnasm.isa.tables import split_suffix
from gcnasm.isa.targets import Target, all_targets
from tools.generate.tables import llvm, operations
from tools.generate.tables.probes import add_modifiers, find_aliases
from tools.generate.tables.rows import rows_of

_HEADERS = {
    "instructions": "mnemonic suffix operation encoding opcode when wave operands implicit modifiers flags targets",
    "aliases": "alias mnemonic targets",
}
# Aliases that the assembler compares in line, so that they are not among its strings, and no table has them.
_MORE_WORDS = (
    "v_accvgpr_read v_accvgpr_write ds_subrev_u32 ds_subrev_u64 ds_subrev_rtn_u32 ds_subrev_rtn_u64 "
    "export v_dot4_i32_i8 v_dot8_i32_i4 v_dot2acc_f32_f16 v_add3_nc_u32 v_xor_add_u32"
).split()

Cells = tuple[str, ...]  # a line of a table, without its last column
Tables = dict[str, list[Cells]]  # one processor's lines, for each kind in _HEADERS


def tables_of(target: Target, dumps: list[llvm.Dump], words: set[str]) -> Tables:
    """One processor's tables. `words` has all that may be a mnemonic on some processor."""
    rows = rows_of(target, dumps)
    add_modifiers(target, rows)
    return {"instructions": [row.cells() for row in rows], "aliases": find_aliases(target, rows, words)}


def _dump_all(pool: Executor) -> dict[str, list[llvm.Dump]]:
    """What LLVM has for each processor."""
    with tempfile.TemporaryDirectory() as folder:
        dumper = llvm.build_dumper(Path(folder))
        jobs = {name: pool.submit(llvm.dump, dumper, target) for name, target in all_targets().items()}
        return {name: job.result() for name, job in jobs.items()}


def _possible_mnemonics(dumps: dict[str, list[llvm.Dump]]) -> set[str]:
    printed = {entry["text"].split()[0] for dump in dumps.values() for entry in dump}
    return {split_suffix(word)[0] for word in llvm.parser_words() | printed} | set(_MORE_WORDS)


def _all_tables(pool: Executor, dumps: dict[str, list[llvm.Dump]]) -> dict[str, Tables]:
    """Each processor's tables. Processors whose dumps are the same share the work."""
    words = _possible_mnemonics(dumps)
    alike: dict[str, list[str]] = defaultdict(list)
    for name, dump in dumps.items():
        alike[json.dumps(dump)].append(name)
    jobs = {}
    for names in alike.values():
        job = pool.submit(tables_of, all_targets()[names[0]], dumps[names[0]], words)
        jobs |= dict.fromkeys(names, job)
    return {name: job.result() for name, job in jobs.items()}


def _write(kind: str, family: str, tables: dict[str, Tables]) -> None:
    """Writes one file, in which a line that several processors have appears once, with their names."""
    members = [name for name, target in all_targets().items() if target.family == family]
    owners: dict[Cells, list[str]] = defaultdict(list)
    for name in members:
        for cells in dict.fromkeys(tables[name][kind]):
            owners[cells].append(name)
    lines = ["\t".join(_HEADERS[kind].split())]
    for cells, names in sorted(owners.items()):
        targets = "*" if names == members else " ".join(names)
        lines.append("\t".join((*cells, targets)))
    (ISA_TABLES / kind / f"{family}.tsv").write_text("\n".join(lines) + "\n")


def main() -> None:
    with ProcessPoolExecutor() as pool:
        tables = _all_tables(pool, _dump_all(pool))
    for family in {target.family for target in all_targets().values()}:
        for kind in _HEADERS:
            _write(kind, family, tables)
    operations.main()


if __name__ == "__main__":
    main()

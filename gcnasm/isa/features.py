"""Named differences in behaviour between processors. isa_tables/features.toml says who has each, with its source."""

import tomllib
from dataclasses import dataclass
from functools import cache

from gcnasm.files import ISA_TABLES
from gcnasm.isa.targets import Target


@dataclass(frozen=True)
class Features:
    """What one processor does where processors differ."""

    d16_clears_other_half: bool  # a d16 load writes the whole VGPR, because ECC cannot update half of one
    packs_d16_formats: bool  # a d16 format load or store has two channels in each VGPR, not one
    max_sets_scc_on_tie: bool
    mac_f16_keeps_high_half: bool  # so do v_madak_f16 and v_madmk_f16
    moves_take_float_modifiers: bool  # neg and abs work on v_mov_b32 and v_mov_b64
    dot2_flushes_f16: bool  # whatever MODE says
    matrix_flushes_16_bit_floats: bool  # MFMA on f16 and bf16 flushes its inputs, C and its result
    matrix_keeps_f32_sums: bool  # MFMA on f32 lets MODE flush A and B only, and never C or its result
    matrix_can_saturate: bool  # MODE.FP16_OVFL makes MFMA saturate
    lds_aligns_addresses: bool  # an LDS access ignores the low bits of an unaligned address
    m0_limits_lds: bool  # an LDS address at or past m0 is out of range
    buffer_has_element_size: bool  # a buffer resource says how many bytes are swizzled together; otherwise it is 4
    swizzle_needs_add_tid: bool  # and with idxen, add_tid needs swizzling
    workgroup_info_has_wave_id: bool


@cache
def features_of(target: Target) -> Features:
    rows = tomllib.loads((ISA_TABLES / "features.toml").read_text(encoding="utf-8"))
    present = {name: target.name in row["on"] or target.family in row["on"] for name, row in rows.items()}
    if target.sramecc is not None:
        present["d16_clears_other_half"] = target.sramecc
    return Features(**present)

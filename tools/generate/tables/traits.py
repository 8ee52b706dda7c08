"""Which operations have each trait, as patterns over their names. gcnasm/isa/operations.py says what each means."""

from gcnasm.isa.operations import Trait

TRAITS = {
    Trait.COMPARE: r"v_cmpx?_.*",
    Trait.REVERSED: r"v_subb?rev_.*",
    Trait.MULTIPLY_ADD: r"v_(pk_)?(fma|mad|mac|fmac)(ak|mk|_mix\w*|_legacy)?_f\d+|v_dot.*",
    Trait.TRANSCENDENTAL: r"v_(s_)?(exp|log|rcp|rsq|sqrt|sin|cos)_.*",
    Trait.PICKS_FLOAT: r"[sv]_(pk_)?(min|max|med)\w*_f\d+",
    Trait.SCALAR_FLOAT: r"(v_)?s_\w+_f(16|32)(_[iu]32)?",
    Trait.DOT: r"v_dot.*",
    Trait.PACKED: r"v_pk_.*",
    Trait.MIXED: r"v_(mad|fma)_mix.*",
    Trait.LEGACY_16_BIT: r"v_\w+_legacy_[fiu]16",
    Trait.MAC_F16: r"v_(mac|madak|madmk)_f16",
    Trait.BYTE_FLOATS: r"v_.*[fb][pf]8.*",
    Trait.F32_RESULT: r"(?!v_(cvt|cmpx?|frexp_exp)_).*_f32.*|v_cvt_((off|pk|pk32|scalef32)_)*f32_.*",
    Trait.READS_VCC_UNNAMED: r"v_div_fmas_.*",
    Trait.SELECTS_RESULT_BYTE: r"v_cvt_(scalef32_)?(sr_|pk_fp4).*",
    Trait.PACKS_FP4: r"v_cvt_scalef32_pk_fp4_.*",
    Trait.MAY_NEGATE: r".*(sub|not|ashr|_i24|bfe_i).*",
    Trait.COPY: r"[sv]_mov_b(16|32|64)|v_accvgpr_.*|v_readfirstlane_b32",
    Trait.SELECTS: r"v_cndmask_b\d+|s_(cselect|cmovk?)_.*",
    Trait.PICKS_PARTS: r"v_(perm|pack|bfi|alignb|writelane|cvt_pk|pk_mov|swap).*|s_pack_.*",
    Trait.MERGES_BITS: (
        r"[sv]_(and|or|andn2)_b(16|32)|v_(and_or|or3|lshl_or|bitop3|cvt_sr)_.*|s_bitset.*|s_set_gpr_idx_(on|idx)"
    ),
    Trait.CANCELS: r"[sv]_(xn?or|andn2|orn2|absdiff|subb?(rev)?(_co)?)_[biu]\d+|(v_cmpx?|s_cmp)_[a-z]+_[iu]\d+",
    Trait.ABSORBS_ZERO: r"[sv]_and_(saveexec_)?b\d+|[sv]_(pk_)?mul_(hi_|lo_)?[iu]\d+(_[iu]24)?",
    Trait.WIDE_SHIFT_OR_MAD: r"v_mad_[iu]64_.*|[sv]_(lshl|lshr|ashr)(rev)?_[bi]64|v_lshl_add_u64|s_bfe_[iu]64",
    Trait.MASK_LOGIC: r"s_(mov|not|cselect|wqm|n?and|n?or|xn?or|andn[12]|orn[12])(_saveexec|_wrexec)?_b(32|64)",
    Trait.EXEC_LOGIC: r"s_\w+_(save|wr)exec_b\d+",
    Trait.SAVES_EXEC: r"s_\w+_saveexec_b\d+",
    Trait.LANE_ACCESS: r"v_(read|readfirst|write)lane_b32",
    Trait.SWAPS_LANES: r"v_permlane\d+_swap_b32",
    Trait.PERMUTES_LANES: r"v_permlanex?\d+(_var)?_b32",
    Trait.LDS_CROSSBAR: r"ds_(swizzle|b?permute(_fi)?)_b32",
    Trait.RELATIVE_SOURCE: r"[sv]_movrelsd?_.*|v_swaprel_b32",
    Trait.RELATIVE_DESTINATION: r"[sv]_movrels?d_.*|v_swaprel_b32",
    Trait.TWO_INDICES: r"[sv]_movrelsd_2_b32|v_swaprel_b32",
    Trait.SECOND_LDS_ADDRESS: r"ds_\w+_src2_.*",
    Trait.ADDS_LANE_ID: r"ds_\w+_addtid_.*",
    Trait.ADDS_LANE_TO_BASE: r"global_\w+_addtid",
    Trait.COUNTS_LANES: r"ds_(append|consume)",
    Trait.TRANSPOSES: r"ds_read_\w+_tr_.*|global_load_tr_.*",
    Trait.TO_LDS: r"(global|scratch)_load_lds_.*",
    Trait.FROM_LDS: r"buffer_store_lds_dword",
    Trait.BLOCK: r".*_(load|store)_block",
    Trait.GDS_ONLY: r"ds_(gws_.*|ordered_count|\w+_gs_reg_rtn)",
    Trait.CACHE_CONTROL: (
        r"s_(dcache_.*|atc_probe.*|gl1_inv|(buffer_)?prefetch_.*)|buffer_(inv|invl2|wbinvl1(_vol)?|wbl2|gl[01]_inv)"
        r"|global_(inv|wb|wbinv)"
    ),
    Trait.INVALIDATES_CACHE: r"s_dcache_inv.*|s_gl1_inv|buffer_(inv|invl2|wbinvl1(_vol)?|gl[01]_inv)|global_(wb)?inv",
    Trait.SETS_HARDWARE_REGISTER: r"s_setreg_.*",
    Trait.READS_CLOCK: r"s_mem(real)?time",
    Trait.HINT: (
        r"s_(nop|wait.*|wakeup|setprio|icache_inv|(in|de)cperflevel|ttracedata(_imm)?)|v_(nop|clrexcp|pipeflush)|ds_nop"
        r"|s_(clause|delay_alu|version|inst_prefetch|code_end)"
    ),
    Trait.ARRIVES: r"s_barrier(_signal.*)?",
    Trait.AWAITS_BARRIER: r"s_barrier(_wait)?",
    Trait.SIGNALS: r"s_(trap|sethalt|setkill|sendmsg.*)",
    Trait.GRAPHICS: r"image_.*|exp|v_(interp|screen)_.*|lds_param_load|ds_bvh_.*",
    Trait.INTERPOLATES: r"v_interp_.*|lds_(param|direct)_load",
    Trait.GATHERS: r"image_gather4.*",
    Trait.FOUR_SELECTS: r"v_interp_p2_f16|v_cvt_sr_(fp|bf)8_.*|v_cvt_scalef32_pk_fp4_.*",
}

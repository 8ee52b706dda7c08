"""The memory instructions that fit no model of test_memory_instructions.py, with values from AMD's manuals.

`Example` in harness.py explains the form.
"""

from tests.emulator.harness import Example, register_range
from tests.emulator.register_values import f16, f32, joined, parts

OWN_DWORD = "v_lshlrev_b32 v5, 2, v0"  # an offset for each lane


def buffer(last_dword):
    """Makes s[8:11] a resource for 1,024 bytes of the test's memory."""
    return f"s_mov_b64 s[8:9], s[6:7]; s_mov_b32 s10, 1024; s_mov_b32 s11, {last_dword}; {OWN_DWORD}"


RAW_BUFFER = buffer(0x27FAC)  # its data format is 32, and its channels are in order
# A resource whose format is four unsigned normalised bytes, and the name of that format. Its number is 56 in the RDNA2
# manual's table of buffer formats, and 42 in the later ones.
UNORM_BUFFERS = {
    "gfx906": (buffer(0x50FAC), "BUF_DATA_FORMAT_8_8_8_8"),
    "gfx1030": (buffer(0x31000FAC | 56 << 12), "BUF_FMT_8_8_8_8_UNORM"),
    "gfx1100": (buffer(0x30000FAC | 42 << 12), "BUF_FMT_8_8_8_8_UNORM"),
    "gfx1201": (buffer(0x30000FAC | 42 << 12), "BUF_FMT_8_8_8_8_UNORM"),
}
LANE_NUMBERS = f"{RAW_BUFFER}; buffer_store_dword v0, v5, s[8:11], 0 offen"  # dword n of memory is n


def two_addresses(suffix, bits, second_offset):
    """Writes 1 and the lane's number to two places, exchanges them, and adds up what three reads see.

    `suffix` is "" or "st64", under which an offset counts 64 elements.
    """
    dwords = bits // 32
    first = register_range("v", 6, dwords)
    second = register_range("v", 8, dwords)
    second_byte = second_offset * (bits // 8) * (64 if suffix else 1)
    offset = f"offset1:{second_offset}"
    code = f"""v_lshlrev_b32 v5, 3, v0; v_mov_b32 v6, 1; v_mov_b32 v8, v0;
        *ds_write2{suffix}_b{bits} v5, {first}, {second} {offset};
        *ds_wrxchg2{suffix}_rtn_b{bits} {register_range("v", 12, 2 * dwords)}, v5, {second}, {first} {offset};
        *ds_read2{suffix}_b{bits} {register_range("v", 16, 2 * dwords)}, v5 {offset};
        ds_read_b32 v6, v5 offset:{second_byte};
        v_add3_u32 v4, v{12 + dwords}, v16, v6; v_add_u32 v4, v4, v{16 + dwords}"""
    return Example(code, lambda lane: 2 * lane + 2)


LDS = [
    Example("s_mov_b32 m0, 0; ds_write_b32 v5, v5; *ds_append v4; *ds_append v4; *ds_consume v4; *ds_append v4", 64),
    Example(
        f"""s_mov_b32 m0, 8; *ds_write_addtid_b32 v0; {OWN_DWORD}; ds_read_b32 v4, v5 offset:8; *ds_read_addtid_b32 v5;
        v_add_u32 v4, v4, v5""",
        lambda lane: 2 * lane,
    ),
    # m0 has the type of lds_direct above its address, and 2 is a dword.
    Example(f"{OWN_DWORD}; ds_write_b32 v5, v0; s_mov_b32 m0, (2 << 16) | 36; v_mov_b32 v4, lds_direct", 9),
    two_addresses("", 32, 128),
    two_addresses("", 64, 128),
    two_addresses("st64", 32, 2),
    two_addresses("st64", 64, 2),
    Example(
        """v_lshlrev_b32 v5, 3, v0; v_mov_b32 v6, 0x80000005; v_mov_b32 v7, 6; ds_write2_b32 v5, v0, v0 offset1:1;
        *ds_condxchg32_rtn_b64 v[8:9], v5, v[6:7]; ds_read_b64 v[6:7], v5; v_add3_u32 v4, v6, v7, v8""",
        lambda lane: 2 * lane + 5,
    ),
    Example(
        f"""{OWN_DWORD}; ds_write_b32 v5, v0; s_mov_b64 s[10:11], src_shared_base; v_mov_b32 v6, s11;
        flat_load_dword v4, v[5:6]""",
        lambda lane: lane,
    ),
]

BUFFERS = [
    Example(
        f"{LANE_NUMBERS}; s_mov_b32 s10, 40; buffer_load_dword v4, v5, s[8:11], 0 offen",
        lambda lane: lane if lane < 10 else 0,
    ),
    Example(  # five records of 8 bytes
        f"{LANE_NUMBERS}; s_or_b32 s9, s9, 8 << 16; s_mov_b32 s10, 5; buffer_load_dword v4, v0, s[8:11], 0 idxen offset:4",
        lambda lane: 2 * lane + 1 if lane < 5 else 0,
    ),
    Example(
        f"""{LANE_NUMBERS}; v_mov_b32 v6, 3; buffer_atomic_add v6, v5, s[8:11], 0 offen glc;
        global_atomic_add v4, v5, v0, s[6:7] glc; v_add_u32 v4, v4, v6""",
        lambda lane: 2 * lane + 3,
    ),
]


def wide_scalar_load(name, base, dwords):
    """The models look at only four dwords, so this looks at the last."""
    load = f"{name}_dwordx{dwords} {register_range('s', 32, dwords)}, {base}, 0"
    return Example(f"{LANE_NUMBERS}; {load}; v_mov_b32 v4, s{31 + dwords}", dwords - 1)


WIDE_SCALAR_LOADS = [
    wide_scalar_load(name, base, dwords)
    for name, base in (("s_load", "s[6:7]"), ("s_buffer_load", "s[8:11]"))
    for dwords in (8, 16)
]


def loads_to_lds(space, base):
    """Each size of load from a dword that holds 0x8281."""
    results = {"dword": 0x8281, "ubyte": 0x81, "sbyte": 0xFFFFFF81, "ushort": 0x8281, "sshort": 0xFFFF8281}
    before = (
        f"{OWN_DWORD}; v_mov_b32 v6, 0x8281; {space}_store_dword v5, v6, {base}; s_mov_b32 m0, 0; ds_write_b32 v5, v4"
    )
    return [
        Example(f"{before}; *{space}_load_lds_{kind} v5, {base}; ds_read_b32 v4, v5", result, "gfx942")
        for kind, result in results.items()
    ]


def wide_load_to_lds(dwords):
    """Lanes are 16 bytes apart in LDS, and three dwords leave the fourth alone. See CDNA4 manual 9.1.9."""
    code = f"""v_lshlrev_b32 v5, 4, v0; s_mov_b32 m0, 0; ds_write_b128 v5, v[8:11];
        v_mov_b32 v8, v0; v_mov_b32 v9, 0x100; v_mov_b32 v10, 0x200; v_mov_b32 v11, 0x400;
        global_store_dwordx4 v5, v[8:11], s[6:7]; *global_load_lds_dwordx{dwords} v5, s[6:7];
        ds_read_b128 v[12:15], v5; v_add3_u32 v4, v12, v13, v14; v_add_u32 v4, v4, v15"""
    return Example(code, lambda lane: sum([lane, 0x100, 0x200, 0x400][:dwords]), "gfx950")


TO_AND_FROM_LDS = [
    *loads_to_lds("global", "s[6:7]"),
    *loads_to_lds("scratch", "off"),
    wide_load_to_lds(3),
    wide_load_to_lds(4),
    Example(
        f"{LANE_NUMBERS}; s_mov_b32 m0, 16; buffer_load_dword v5, s[8:11], 0 offen lds; ds_read_b32 v4, v5 offset:16",
        lambda lane: lane,
    ),
    Example(
        f"""{RAW_BUFFER}; ds_write_b32 v5, v0; s_mov_b32 m0, 0; s_mov_b64 exec, 32; *buffer_store_lds_dword s[8:11], 0 lds;
        s_mov_b64 exec, -1; buffer_load_dword v4, off, s[8:11], 0""",
        5,
    ),
]


def transposing_read(name, bits, dwords):
    """Each 16 lanes read a matrix of 16 columns, row after row, and get a column each. This one is all ones in column 5.

    The manual has only a picture of this. See ds_transpose.h in rocjitsu.
    """
    elements = 32 * dwords // bits
    matrix = joined([-(index % 16 == 5) for index in range(16 * elements)], bits)
    table = "; ".join(
        f"v_mov_b32 v6, {dword}; ds_write_b32 v4, v6 offset:{16 * (index // dwords) + 4 * (index % dwords)}"
        for index, dword in enumerate(parts(matrix, 32, 16 * dwords))
    )
    code = f"""{table}; v_and_b32 v5, 15, v0; v_lshlrev_b32 v5, 4, v5; *{name} {register_range("v", 8, dwords)}, v5;
        v_and_b32 v4, v8, v9; v_and_b32 v4, v4, v{7 + dwords}"""
    return Example(code, lambda lane: -(lane % 16 == 5), "gfx950")


TRANSPOSING_READS = [
    transposing_read("ds_read_b64_tr_b16", 16, 2),
    transposing_read("ds_read_b64_tr_b8", 8, 2),
    transposing_read("ds_read_b96_tr_b6", 6, 3),
    transposing_read("ds_read_b64_tr_b4", 4, 2),
]

UNORM_BYTES = [255, 51, 102, 204]  # a different one for each channel


def format_registers(prefix, channels):
    """The registers that hold the first channels as floats. `prefix` is "", "d16_" or "d16_hi_"."""
    numbers = [byte / 255 for byte in UNORM_BYTES[:channels]]
    if not prefix:
        return [f32(number) for number in numbers]
    halves = [f16(number) for number in numbers]
    if prefix == "d16_hi_":
        halves.insert(0, 0)
    return [joined(halves[first : first + 2], 16) for first in range(0, len(halves), 2)]


def format_accesses(family, prefix, channels, target="gfx906"):
    """A store of some channels to unsigned normalised bytes, and a load of them, with an example for each register."""
    registers = format_registers(prefix, len(channels))
    resource, format_name = UNORM_BUFFERS[target]
    own_format = f"format:[{format_name}]" if family == "tbuffer" else ""
    operands = f"{register_range('v', 8, len(registers))}, v5, s[8:11], s12 {own_format} offen"
    moves = "; ".join(f"v_mov_b32 v{8 + index}, {bits}" for index, bits in enumerate(registers))
    store = f"""{resource}; s_mov_b32 s12, 0; buffer_store_dword v4, v5, s[8:11], s12 offen; {moves};
        *{family}_store_format_{prefix}{channels} {operands}; buffer_load_dword v4, v5, s[8:11], s12 offen"""
    load = f"""{resource}; s_mov_b32 s12, 0; v_mov_b32 v6, {joined(UNORM_BYTES, 8)}; buffer_store_dword v6, v5, s[8:11], s12 offen;
        *{family}_load_format_{prefix}{channels} {operands}"""
    return [
        Example(store, joined(UNORM_BYTES[: len(channels)], 8), target),
        *(Example(f"{load}; v_mov_b32 v4, v{8 + index}", bits, target) for index, bits in enumerate(registers)),
    ]


FORMATS = format_accesses("buffer", "d16_hi_", "x")
for _family in ("buffer", "tbuffer"):
    for _channels in ("x", "xy", "xyz", "xyzw"):
        FORMATS += format_accesses(_family, "", _channels) + format_accesses(_family, "d16_", _channels)
    for _target in ("gfx1030", "gfx1100", "gfx1201"):
        FORMATS += format_accesses(_family, "", "xyzw", _target) + format_accesses(_family, "d16_", "xyzw", _target)

EXAMPLES = [*LDS, *BUFFERS, *WIDE_SCALAR_LOADS, *TO_AND_FROM_LDS, *TRANSPOSING_READS, *FORMATS]

"""The tables against clang."""

import re
import struct
import subprocess

import pytest

from gcnasm import UsageError
from gcnasm.isa import all_targets, describe_targets, parse_target, table_of, targets_with
from tests.support import program, rejected_by_clang, run_clang


@pytest.fixture(scope="module")
def every_mnemonic():
    return sorted(set().union(*(table_of(target).mnemonics for target in all_targets().values())))


@pytest.mark.parametrize("name", all_targets())
def test_clang_and_the_table_agree_on_which_mnemonics_exist(name, every_mnemonic):
    errors = rejected_by_clang(name, every_mnemonic)
    missing = re.compile("invalid instruction|instruction not supported")
    known = {mnemonic for mnemonic in every_mnemonic if not missing.match(errors.get(mnemonic, ""))}
    assert len(known) > 900
    table = table_of(parse_target(name))
    only_second = {each for each in table.mnemonics if [form.encoding for form in table.forms(each)] == ["VOPD_Y"]}
    assert known == table.mnemonics - only_second


def test_every_processor_of_clang_in_range_is_a_target():
    listing = subprocess.run([program("clang-22"), "-target", "amdgcn", "--print-supported-cpus"], capture_output=True)
    names = set(re.findall(r"gfx[\w-]+", (listing.stdout + listing.stderr).decode()))
    assert {name for name in names if not re.match(r"gfx([67]|12-?5|13)", name)} == set(all_targets())


@pytest.mark.parametrize("name", all_targets())
def test_machine_numbers_modes_and_versions_are_clang_s(name):
    target = parse_target(name)
    probe = ".long " + ", ".join(f".amdgcn.gfx_generation_{part}" for part in ("number", "minor", "stepping"))
    image = run_clang(name, probe).stdout
    (flags,) = struct.unpack_from("<I", image, 48)
    assert flags & 0xFF == target.mach
    assert {mode for mode, shift in (("xnack", 8), ("sramecc", 10)) if flags >> shift & 3} == set(target.modes)
    assert struct.pack("<III", *target.version) in image


@pytest.mark.parametrize("name", ["gfx803", "gfx906", "gfx942", "gfx1030", "gfx1100", "gfx1201"])
def test_offset_ranges_are_clang_s(name):
    target = parse_target(name)
    samples = {
        "FLAT": "flat_load_dword v0, v[0:1]",
        "GLOBAL": "global_load_dword v0, v[0:1], off",
        "SCRATCH": "scratch_load_dword v0, v0, off",
        "MUBUF": "buffer_load_dword v0, off, s[0:3], s0",
        "DS": "ds_read_b32 v0, v0",
    }
    for kind in samples.keys() & target.offsets.keys():
        low, high = target.offsets[kind]
        lines = [f"{samples[kind]} offset:{offset}" for offset in (low - 1, low, high, high + 1)]
        refused = set(rejected_by_clang(name, lines))
        if kind == "MUBUF" and target.family != "gfx12":  # clang cuts these off in silence
            assert (
                run_clang(name, lines[3]).stdout == run_clang(name, lines[1]).stdout != run_clang(name, lines[2]).stdout
            )
            refused.add(lines[3])
        assert refused == {lines[0], lines[3]}


def test_which_targets_have_a_mnemonic():
    assert describe_targets(set(targets_with("v_add_co_u32"))) == "gfx900 to gfx1201"
    assert describe_targets(set(targets_with("v_mad_mix_f32"))) == "gfx900, gfx902, gfx909 and gfx90c"
    assert not targets_with("v_add")


@pytest.mark.parametrize("text", ["gfx906:xnack-:sramecc+", "amdgcn-amd-amdhsa--gfx906:sramecc+:xnack-"])
def test_target_ids_are_normalised(text):
    assert str(parse_target(text)) == "gfx906:sramecc+:xnack-"


@pytest.mark.parametrize(("text", "cause"), [("gfx960", "did you mean"), ("gfx803:xnack-", "no mode"), (9, "a name")])
def test_bad_target_ids(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_target(text)

"""The names of targets, and the limits of the odd ones."""

import subprocess

import pytest

import gcnasm
from gcnasm.codeobject.files import pack
from gcnasm.isa import parse_target
from tests.support import CASES, assemble_text, gcnasm_command, kernel_source, program, write

NOTE = "note: gfx941 is an early gfx942 that LLVM has withdrawn, and is read as gfx942\n"
MACHS = {"gfx940": 0x40, "gfx941": 0x4B, "gfx942": 0x4C}  # LLVM 19's ELF.h


def with_mach(name, body="s_endpgm"):
    data = assemble_text(kernel_source(body, target="gfx942"), "gfx942").data
    return data[:48] + bytes([MACHS[name]]) + data[49:]  # the low byte of e_flags


@pytest.mark.parametrize("options", [[], ["--target", "gfx941"], ["--target", "gfx942"]])
def test_a_source_for_a_withdrawn_processor(tmp_path, options):
    source = CASES / "other/withdrawn_target.s"
    for command in (["lint", source], ["build", source, "-o", tmp_path / "k.co"]):
        result = gcnasm_command(*command, *options)
        assert (result.returncode, result.stderr.count(NOTE)) == (0, 1)
    assert (tmp_path / "k.co").read_bytes()[48] == MACHS["gfx942"]


def test_the_metadata_of_such_a_source_names_what_was_built():
    text = kernel_source("s_endpgm", target="gfx942")
    code = assemble_text(text.replace("---", "---\namdhsa.target: amdgcn-amd-amdhsa--gfx940:xnack-"), None)
    assert code.metadata["amdhsa.target"] == f"amdgcn-amd-amdhsa--{code.target}" == "amdgcn-amd-amdhsa--gfx942:xnack-"


def test_a_binary_for_a_withdrawn_processor(tmp_path):
    path = write(tmp_path, with_mach("gfx941"), "k.co")
    assert gcnasm.read(path).target == parse_target("gfx942")
    for command in (["inspect"], ["disasm"], ["lint"], ["run", "--block", 1, "--device", "emu"]):
        result = gcnasm_command(*command, path)
        assert (result.returncode, result.stderr.count(NOTE)) == (0, 1)


def test_a_bundle_of_all_three_gives_the_one_that_is_named(tmp_path):
    entries = {name: with_mach(name) for name in MACHS}
    path = write(tmp_path, pack([gcnasm.CodeObject(data) for data in entries.values()]), "k.hipfb")
    assert {name: gcnasm.read(path, target=name).data for name in MACHS} == entries
    assert gcnasm_command("inspect", path, "--target", "gfx942").stderr == ""
    assert gcnasm_command("extract", path, cwd=tmp_path).stdout.split() == [f"k-{name}.co" for name in MACHS]


def test_a_triple_with_a_subarchitecture_and_an_environment(tmp_path):
    name = "amdgpu9.42-amd-amdhsa-unknown-gfx942"
    assert str(parse_target(f"{name}:xnack-")) == "gfx942:xnack-"
    assert parse_target("amdgpu9.4-amd-amdhsa-unknown-gfx9-4-generic").name == "gfx9-4-generic"
    assert parse_target("amdgcn-amd-amdhsa--gfx9-generic").name == "gfx9-generic"
    text = kernel_source("s_endpgm", target="gfx942").replace("---", f"---\namdhsa.target: {name}")
    assert gcnasm.lint(write(tmp_path, f'.amdgcn_target "{name}"\n{text}')).findings == []


@pytest.mark.parametrize(
    ("target", "size", "lines"),
    [("gfx1100", 4, 1), ("gfx1100", 128, 1), ("gfx1100", 132, 2), ("gfx1100", 12800, 63), ("gfx1201", 12800, 100),
     ("gfx1201", 40000, 255)],
)  # fmt: skip
def test_instprefsize(target, size, lines):
    setting = ".amdhsa_inst_pref_size ((instprefsize(.Lend-k)<<4)&4080)>>4"
    code = assemble_text(kernel_source(f"s_endpgm\n.zero {size - 4}\n.Lend:", descriptor=setting), target)
    rsrc3 = int.from_bytes(code.kernels["k"].descriptor.data[44:48], "little")
    assert (rsrc3 >> 4) & 0xFF == lines


@pytest.mark.parametrize(
    ("name", "processor"),
    [("mi50", "gfx906"), ("MI25", "gfx900"), ("MI250X", "gfx90a"), ("Instinct MI300X", "gfx942"), ("fiji", "gfx803"),
     ("Radeon RX 7900 XTX", "gfx1100"), ("radeon-vii", "gfx906"), ("polaris10", "gfx803"), ("raven2", "gfx909")],
)  # fmt: skip
def test_a_product_s_name_gets_a_suggestion(name, processor):
    with pytest.raises(gcnasm.UsageError, match=f"did you mean {processor}, the processor of"):
        parse_target(name)


def test_a_name_that_only_begins_like_a_product_s_gets_none():
    with pytest.raises(gcnasm.UsageError, match="a target looks like"):
        parse_target("mi500")


@pytest.mark.parametrize("target", ["gfx802", "gfx805"])
def test_a_register_past_the_96_sgprs(target):
    with pytest.raises(gcnasm.AssemblyError) as caught:
        assemble_text(".kernel k\ns_mov_b32 s100, 0\ns_endpgm\n.end_kernel\n", target)
    (finding,) = caught.value.diagnostics
    assert (finding.line, finding.message) == (2, f"{target} has SGPRs s0 to s95, and this reaches s100")


@pytest.mark.parametrize("line", ["s_mov_b32 s95, 0", "s_mov_b32 s93, vcc_lo", "s_mov_b32 s89, flat_scratch_lo"])
def test_a_signature_makes_room_for_the_last_sgprs(line):
    assert assemble_text(f".kernel k\n{line}\ns_endpgm\n.end_kernel\n", "gfx802").kernels["k"].sgprs == 96


def test_a_signature_does_not_let_an_sgpr_overlap_vcc():
    with pytest.raises(gcnasm.AssemblyError, match="asks for 96, with 2 more to reserve vcc"):
        assemble_text(".kernel k\ns_mov_b32 s95, vcc_lo\ns_endpgm\n.end_kernel\n", "gfx802")


@pytest.mark.parametrize("count", [90, 91, 94, 95, 96, 97])
@pytest.mark.parametrize("dropped", [[], ["vcc"], ["flat_scratch"], ["flat_scratch", "vcc"]])
def test_the_sgpr_count_is_refused_where_llvm_refuses_it(tmp_path, count, dropped):
    settings = "\n".join(f".amdhsa_reserve_{name} 0" for name in dropped)
    source = write(
        tmp_path, kernel_source("s_endpgm", descriptor=settings).replace("free_sgpr 64", f"free_sgpr {count}")
    )
    llvm = subprocess.run(
        [program("llvm-mc-22"), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx802", source], capture_output=True
    )
    findings = gcnasm.lint(source, target="gfx802", select=["register-range", "assembler"]).findings
    assert [finding.message[:19] for finding in findings] == (["gfx802 has 96 SGPRs"] if llvm.returncode else [])

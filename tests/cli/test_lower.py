"""gcnasm lower"""

import re

import llvmlite.binding as llvm
import pytest
from click.testing import CliRunner

import gcnasm
from gcnasm.cli import main
from gcnasm.files import ASM
from tests.support import kernel_source, link_objects, write

SAXPY = ASM / "saxpy.s"

LOOP = """
    s_mov_b32 s4, ROUNDS
again:
    v_add_f32 v0, -v0, v0
    s_sub_u32 s4, s4, 1
    s_cmp_lg_u32 s4, 0
    s_cbranch_scc1 again
    s_endpgm
    v_bfrev_b32 v0, v0
"""


def lower(*args):
    return CliRunner().invoke(main, ["lower", *map(str, args)], catch_exceptions=False)


def lower_body(folder, body, *options, target="gfx906"):
    result = lower(write(folder, kernel_source(body, target=target)), "--target", target, *options)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def under(listing, mnemonic):
    """The line of the first such instruction, and the lines of its ops."""
    found = re.search(rf"^ +0x\w+  ({mnemonic}.*)\n((?: {{14}}.*\n)*)", listing, re.MULTILINE)
    return found[1], [line.strip() for line in found[2].splitlines()]


def block_titles(listing):
    return re.findall(r"block 0x\w+ \(.*?\)", listing)


def verified_functions(text):
    module = llvm.parse_assembly(text)
    module.verify()
    return [function for function in module.functions if not function.is_declaration]


def test_each_reachable_instruction_has_its_source_line_and_its_ops(tmp_path):
    listing = lower_body(tmp_path, LOOP, "-D", "ROUNDS=300")
    assert [title.split()[-1] for title in block_titles(listing)] == ["(k+0x0)", "(k+0x8)", "(k+0x1c)"]
    assert "v_bfrev_b32" not in listing

    assert under(listing, "s_mov_b32")[1][0] == "s4 = s_mov_b32 0x12c"
    line, (negation, addition) = under(listing, "v_add_f32")
    assert line.endswith("k.s:8: v_add_f32 v0, -v0, v0")
    assert re.match(r"%v0 = \S+ v0", negation)
    assert addition.startswith("v0 = v_add_f32 %v0, v0")

    (branch,) = under(listing, "s_cbranch_scc1")[1]
    _, loop_address, end_address = (title.split()[1] for title in block_titles(listing))
    assert branch.startswith(f"branch<scc_set> {loop_address}, {end_address}")


def test_instructions_that_cannot_be_lowered_are_shown_with_the_reason(tmp_path):
    body = "exp mrt0 v0, v0, v0, v0\nv_mov_b32 v1, 0x12345\nds_gws_sema_br v0 gds\n.long 0xffffffff\ns_endpgm"
    listing = lower_body(tmp_path, body)
    for mnemonic, reason in (("exp", "export"), ("ds_gws_sema_br", "GDS"), (r"\(no instruction", "bytes")):
        (line,) = under(listing, mnemonic)[1]
        assert line.startswith("the emulator cannot lower this: ") and reason in line
    assert under(listing, "v_mov_b32")[1] == ["%v0 = splat 0x12345", "v1 = v_mov_b32 %v0"]
    assert verified_functions(lower_body(tmp_path, body, "--form", "llvm"))


def test_a_code_object_gives_the_same_ops_without_source_lines(tmp_path):
    code = write(tmp_path, gcnasm.assemble(SAXPY, target="gfx906").data, "saxpy.co")
    from_source = lower(SAXPY, "--target", "gfx906").stdout
    assert "saxpy.s:" in from_source
    assert lower(code).stdout == re.sub(r"( *; |, from ).*", "", from_source)


def test_a_kernel_is_chosen_by_a_part_of_its_name(tmp_path):
    bodies = {"first": "v_not_b32 v0, v0\ns_endpgm", "second": "v_bfrev_b32 v0, v0\ns_endpgm"}
    linked = link_objects(tmp_path, {name: kernel_source(body) for name, body in bodies.items()})
    listing = lower(linked, "--kernel", "sec").stdout
    assert "v_bfrev_b32" in listing and "v_not_b32" not in listing
    assert "choose one with --kernel" in lower(linked).stderr


@pytest.mark.parametrize("target", ["gfx803", "gfx942"])
def test_llvm_ir_is_valid_and_has_every_block(target):
    titles = block_titles(lower(SAXPY, "--target", target).stdout)
    text = lower(SAXPY, "--target", target, "--form", "llvm").stdout
    assert re.findall(r"^; (block 0x\w+ \(.*?\))", text, re.MULTILINE) == titles
    functions = verified_functions(text)
    assert {function.name.partition(".")[0] for function in functions} == {
        f"block_{int(title.split()[1], 16):x}" for title in titles
    }
    assert re.search(r"fmul|llvm\.fma", text)


@pytest.mark.parametrize(
    ("body", "comment"),
    [
        ("s_setvskip 1, 0\nv_mov_b32 v0, 0\ns_endpgm", "uses VSKIP"),
        ("ds_add_u32 v0, v0\ns_endpgm", "interpreter runs these between its functions: lds_atomic"),
    ],
)
def test_llvm_ir_says_what_is_left_to_the_interpreter(tmp_path, body, comment):
    text = lower_body(tmp_path, body, "--form", "llvm")
    verified_functions(text)
    assert comment in text


def test_rdna_is_lowered_to_the_same_ops(tmp_path):
    source = write(tmp_path, kernel_source("v_add_nc_u32 v1, v0, v0\ns_endpgm", target="gfx1030"))
    result = lower(source, "--target", "gfx1030")
    assert result.exit_code == 0 and "v_add_u32" in result.stdout


@pytest.mark.parametrize(
    ("name", "contents", "options", "message"),
    [
        ("k.co", b"\x7fELF and no more", [], "k.co"),
        ("k.s", "v_nonsense v0", [], "v_nonsense"),
        ("k.s", "s_endpgm", [], "no kernels"),
        ("k.s", kernel_source("s_endpgm"), ["--kernel", "other"], "no kernel 'other'"),
        ("k.s", kernel_source("s_endpgm"), ["--form", "sass"], "'sass' is not one of"),
    ],
    ids=["damaged", "wrong source", "no kernel", "unknown kernel", "unknown form"],
)
def test_bad_input_gets_an_error(tmp_path, name, contents, options, message):
    result = lower(write(tmp_path, contents, name), "--target", "gfx906", *options)
    assert result.exit_code in (1, 2) and not result.stdout
    assert message in result.stderr

"""The CUDA back end, as far as it can be tested with no GPU: NVIDIA's assembler must take all that it writes."""

import re
import sys
from types import SimpleNamespace

import pytest

import gcnasm
from gcnasm.emulator.backends.cuda import driver
from gcnasm.emulator.backends.cuda.bodies import BODIES
from gcnasm.emulator.backends.cuda.records import Shape
from gcnasm.emulator.backends.cuda.translation import REFUSED_OPS
from gcnasm.emulator.ir import slots
from gcnasm.emulator.ir.ops import Addressing, Declaration, Op, Place
from gcnasm.emulator.machine.cuda_device import flow_of, ptx_of
from gcnasm.emulator.semantics import control, lanes, matrix, memory
from gcnasm.emulator.semantics.registry import DEFINITIONS, defined
from gcnasm.files import ASM
from tests.fuzz import random_kernels
from tests.support import assemble_text, gcnasm_command, kernel_source
from tests.support.cuda import errors_of_ptxas

SHAPE = Shape((96, 1, 1), scratch_bytes=64)

# Between them, these have every op that needs a body, with each kind of parameter that changes its PTX.
BODY_OF_TARGET = {
    "gfx803": """
        s_mov_b32 m0, s2; v_movrels_b32 v1, v2; v_movreld_b32 v2, v1; s_movrels_b32 s8, s9; s_movreld_b32 s8, s9
        ds_read_b64 v[2:3], v1; ds_write_b8 v1, v2; v_mov_b32 v1, lds_direct; s_store_dword s8, s[4:5], 0
        s_setvskip s2, 0; v_mov_b32 v1, 1; s_setreg_b32 hwreg(HW_REG_MODE), s2; v_add_f32 v1, v1, v2
        s_call_like: s_getpc_b64 s[8:9]; s_add_u32 s8, s8, 12; s_addc_u32 s9, s9, 0; s_setpc_b64 s[8:9]
        s_cbranch_scc1 past; .long 0xffffffff; past: s_trap 3; s_cbranch_execz end; s_trap 2; end:
    """,
    "gfx942": """
        global_load_dwordx3 v[2:4], v[0:1], off offset:-4 sc1; global_store_short v0, v2, s[4:5] offset:2
        global_load_dwordx4 v[4:7], v0, s[4:5] offset:-16; flat_load_ubyte v1, v[2:3]; flat_store_dwordx2 v[2:3], v[4:5]
        scratch_load_dwordx4 v[4:7], v0, off; scratch_store_byte v0, v1, off; s_waitcnt vmcnt(0); buffer_inv sc1
        buffer_load_dword v1, v0, s[4:7], 0 offen
        tbuffer_store_format_xy v[2:3], v0, s[4:7], 0 format:[BUF_DATA_FORMAT_16_16] idxen
        global_atomic_add_f32 v0, v1, s[4:5]; global_atomic_smin_x2 v[2:3], v[4:5], v[2:3], off sc0
        global_atomic_sub v0, v1, s[4:5]
        flat_atomic_pk_add_bf16 v[2:3], v1; ds_add_rtn_u32 v1, v0, v1; ds_max_f64 v0, v[2:3]; ds_append v1
        ds_read2_b32 v[2:3], v0 offset1:1; ds_write_b96 v0, v[2:4]; s_atomic_inc s8, s[4:5], 0 glc
        s_buffer_load_dwordx8 s[8:15], s[4:7], s2; s_load_dword s8, s[0:1], 0; s_load_dword s8, s[4:5], 4
        v_mov_b32_dpp v1, v2 row_bcast:15; v_add_f32_dpp v1, v2, v1 row_shr:1; ds_bpermute_b32 v1, v0, v1; ds_permute_b32 v1, v0, v1
        v_readlane_b32 s8, v1, s2; v_readfirstlane_b32 s8, v1; v_writelane_b32 v1, s8, 3; s_memtime s[8:9]; s_barrier; s_sleep 1
        v_mfma_f32_16x16x4_f32 v[4:7], v0, v1, 1.0 blgp:1; v_mfma_f32_32x32x8_bf16 v[16:31], v[2:3], v[4:5], v[16:31]
        v_mfma_f64_4x4x4_4b_f64 v[2:3], v[4:5], v[6:7], v[2:3] neg:[1,0,0]; v_smfmac_i32_16x16x64_i8 v[4:7], v[2:3], v[8:11], v1
        poll: s_load_dword s8, s[4:5], 0 glc; s_waitcnt lgkmcnt(0); s_cmp_eq_u32 s8, 0; s_cbranch_scc1 poll
    """,
    "gfx950": "ds_read_b96_tr_b6 v[2:4], v0; v_permlane16_swap_b32 v2, v3; ds_write_b64 v0, v[2:3]",
    "gfx1201": """
        s_load_i8 s8, s[4:5], s2; s_barrier_signal -1; s_barrier_wait -1; v_permlanex16_b32 v1, v2, s2, s3
        v_wmma_f32_16x16x16_f16 v[8:15], v[0:3], v[4:7], v[8:15]; v_wmma_i32_16x16x16_iu8 v[8:15], v[0:1], v[4:5], v[8:15] clamp
        ds_store_b32 v0, v8
    """,
}


def flow_for(body, target="gfx906", **options):
    code = assemble_text(kernel_source(body.replace(";", "\n") + "\ns_endpgm", target=target, **options), target)
    return flow_of(code, code.kernels["k"], code.target)


def kernels_own(ptx):
    """Without the functions that it calls."""
    return ptx[ptx.rindex(".entry") :].partition("\n}")[0]


def in_use(op_type):
    """An op of a type, on registers that hold something unknown, and the stores that keep its results in use."""
    slots_by_place = {Place.VECTOR: 4, Place.SCALAR: 8, Place.MASK: 8, Place.MODE: slots.MODE, Place.NUMBER: 2}
    firsts = (
        slots_by_place[port.place] + 2 * index * (port.place is Place.VECTOR)
        for index, port in enumerate(op_type.ports)
    )
    op = Op(op_type, tuple(firsts), 0)
    store = memory.store(Addressing.LDS, 4)
    yield op
    for port, slot in op.outputs():
        if port.place is not Place.VECTOR:
            yield Op(lanes.fill(), (1, slot), 0)
        yield Op(store, (0, 0, slot if port.place is Place.VECTOR else 1), 0)


@pytest.mark.parametrize("mode", ["", "s_setreg_b32 hwreg(HW_REG_MODE, 0, 8), s2"], ids=["fixed", "changing"])
def test_every_definition_becomes_ptx(mode, tmp_path):
    unknown = "; ".join(f"ds_read_b128 v[{first}:{first + 3}], v0 offset:{4 * first}" for first in range(4, 40, 4))
    flow = flow_for(
        f"{mode}; {unknown}; v_readfirstlane_b32 s8, v4; v_readfirstlane_b32 s9, v5; ds_write_b32 v0, v0", lds=4096
    )
    (block,) = flow.lowered.blocks.values()
    *before, last_store, end = block.ops
    op_types = [op_type for op_type in map(defined, DEFINITIONS) if op_type.floats or not mode]
    ops = [op._replace(address=last_store.address) for op_type in op_types for op in in_use(op_type)]
    block.ops[:] = [*before, *ops, end]
    ptx = ptx_of(flow, SHAPE)
    assert ptx.count("st.shared.u32") > len(op_types)
    assert errors_of_ptxas(ptx, tmp_path) is None


@pytest.mark.parametrize("target", BODY_OF_TARGET)
def test_every_body_becomes_ptx(target, tmp_path):
    flow = flow_for(BODY_OF_TARGET[target], target)
    assert errors_of_ptxas(ptx_of(flow, SHAPE._replace(has_partial_groups=True)), tmp_path) is None


def test_every_declared_op_has_a_body_and_a_case_or_is_refused():
    modules = (control, lanes, matrix, memory)
    declared = {each.name for module in modules for each in vars(module).values() if isinstance(each, Declaration)}
    written_otherwise = {memory.locate.name, control.skip_if_vskip.name}
    assert declared - written_otherwise - REFUSED_OPS.keys() == BODIES.keys()
    with_a_case = {op.type.name for target, body in BODY_OF_TARGET.items() for op in flow_for(body, target).ops()}
    assert (BODIES.keys() | written_otherwise) - with_a_case == set()


@pytest.mark.parametrize(
    ("path", "target"),
    [
        (path, ("gfx906", "gfx942", "gfx1201", "gfx803")[index % 4])
        for index, path in enumerate(sorted(ASM.glob("*.s")))
    ],
    ids=lambda each: getattr(each, "name", each),
)
def test_the_shipped_kernels_pass_ptxas(path, target, tmp_path):
    code = gcnasm.assemble(path, target=target)
    for kernel in code.kernels.values():
        assert errors_of_ptxas(ptx_of(flow_of(code, kernel, code.target), Shape((256, 1, 1))), tmp_path) is None


def test_the_calls_of_a_compiled_kernel_are_followed(tmp_path):
    code = random_kernels.build(0, tmp_path, ["gfx906"])
    flow = flow_of(code, code.kernels["k"], code.target)
    assert flow.jump_targets and all(flow.jump_targets.values())
    assert errors_of_ptxas(ptx_of(flow, SHAPE), tmp_path) is None


@pytest.mark.parametrize(
    ("instruction", "reason"),
    [
        ("s_sendmsg sendmsg(MSG_INTERRUPT)", "printf"),
        ("ds_gws_barrier v0 gds", "no barrier across the grid"),
        ("s_cbranch_join s0", "forks"),
        ("image_load v[0:3], v[0:3], s[0:7] dmask:0xf", "no image"),
    ],
)
def test_what_cannot_run_is_refused_by_name_and_line(instruction, reason):
    with pytest.raises(gcnasm.KernelFault) as error:
        ptx_of(flow_for(f"s_nop 0; {instruction}"), SHAPE)
    (finding,) = error.value.diagnostics
    assert (finding.rule, finding.line) == ("not-emulated", 7)
    assert instruction.split()[0] in finding.message and reason in finding.message


def test_lower_prints_ptx(tmp_path):
    done = gcnasm_command("lower", ASM / "saxpy.s", "--target", "gfx906", "--form", "ptx")
    assert "fma.rn.f32" in done.stdout
    assert errors_of_ptxas(done.stdout, tmp_path) is None


@pytest.mark.parametrize(("bound", "copies", "has_loop"), [("12", 3, False), ("s2", 1, True), ("0x7fff0000", 1, True)])
def test_a_short_counted_loop_is_written_out(bound, copies, has_loop):
    body = f"""
        s_mov_b32 s6, 0
        again:
        ds_write_b32 v0, v0
        s_add_u32 s6, s6, 4
        s_cmp_lt_u32 s6, {bound}
        s_cbranch_scc1 again
    """
    own = kernels_own(ptx_of(flow_for(body, lds=64), SHAPE))
    assert own.count("st.shared.u32") == 2 * copies  # a thread has two lanes
    assert own.count("ld.volatile.global") == 1 + has_loop  # a poll between workgroups, and one in each loop


def test_no_division_or_root_can_part_the_threads_of_the_kernels_own_code():
    body = """
        v_rcp_f32 v1, v0; v_sqrt_f32 v1, v1; v_rsq_f64 v[2:3], v[0:1]; v_rcp_f16 v2, v2; ds_write_b64 v0, v[2:3]
    """
    ptx = ptx_of(flow_for(body), SHAPE)
    own = kernels_own(ptx)
    branching = r"\b(div|rcp|sqrt)\.r[nzmp]\b"
    assert re.search(branching, ptx) and not re.search(branching, own)


def driver_that_starts_with(status):
    def initialise(flags):
        if status is None:
            raise RuntimeError("Failed to dlopen libcuda.so.1")
        return (SimpleNamespace(name=status),)

    return SimpleNamespace(driver=SimpleNamespace(cuInit=initialise))


@pytest.mark.parametrize(
    ("bindings", "message"),
    [
        (None, r"gcnasm\[cuda\]"),
        (driver_that_starts_with(None), "no NVIDIA driver"),
        (driver_that_starts_with("CUDA_ERROR_NO_DEVICE"), "finds no GPU"),
    ],
)
def test_the_message_says_what_is_missing(monkeypatch, bindings, message):
    monkeypatch.setitem(sys.modules, "cuda.bindings", bindings)
    with pytest.raises(gcnasm.LaunchError, match=message):
        driver.Gpu(0)


@pytest.mark.parametrize(
    "command", [["run", ASM / "saxpy.s", "--target", "gfx906", "--check"], ["exec", "--profile", "true"]]
)
def test_checks_and_profiles_are_said_to_stay_with_the_cpu(command):
    done = gcnasm_command(command[0], "--device", "cuda", *command[1:])
    assert done.returncode == 2 and "for the CPU emulator" in done.stderr

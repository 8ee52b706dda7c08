"""The translator against the interpreter, bit for bit."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import gcnasm
from gcnasm import ops
from gcnasm.emulator.backends.cpu import compiler, worker
from gcnasm.emulator.backends.cpu.host import Host
from gcnasm.emulator.backends.cpu.translator import tiering
from gcnasm.files import ASM
from tests.fuzz import address_programs, alu_programs, random_kernels
from tests.fuzz import translator as fuzz_translator
from tests.ops.helpers import normal
from tests.support import ROOT, assemble_text, load_kernel, program
from tests.support.tiers import interpreted, translated


def assert_same_bits(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours.view(np.uint8), theirs.view(np.uint8))


def compare(work, **options):
    with interpreted():
        expected = work()
    with translated(**options) as jobs:
        assert_same_bits(work(), expected)
    assert jobs
    return jobs


def run_addresses(seed):
    code = assemble_text(address_programs.source(seed))

    def work():
        arguments = address_programs.arguments(seed)
        gcnasm.open_device("emu").load(code)["k"](1, 64, arguments)
        return arguments

    return compare(work, pause=200)


@pytest.mark.parametrize("seed", range(6))
def test_guards_that_fail_in_mid_run_change_nothing(seed):
    assert any(job.generation for job in run_addresses(seed))


@pytest.mark.parametrize("seed", range(200, 204))
def test_random_programs(seed, tmp_path):
    program("clang-22")
    code, data = random_kernels.build(seed, tmp_path), random_kernels.inputs(seed)

    def work():
        kernel = gcnasm.open_device("emu", threads=1).load(code)["k"]
        results = np.zeros((4, random_kernels.LANES, random_kernels.OUTPUTS), np.uint64)
        for result in results:
            kernel(2, 96, (data, result))
        return results

    compare(work, pause=2000)


@pytest.mark.parametrize("seed", range(6))
def test_random_instructions_in_every_mode(seed):
    assert fuzz_translator.compare(seed) == (alu_programs.PROGRAMS, None)


def _sgemm(device, rng):
    shapes = [(128, 64, 128), (70, 45, 131)]  # the second has other strides, and edges
    return [ops.sgemm(normal(rng, m, k), normal(rng, k, n), device=device) for m, k, n in shapes]


def _batchnorm(device, rng):
    x, (scale, bias) = normal(rng, 6, 9, 20, 20, dtype=np.float16), normal(rng, 2, 9)
    y, mean, inv_std = ops.batchnorm_forward(x, scale, bias, device=device)
    return y, mean, inv_std, *ops.batchnorm_backward(y, x, scale, mean, inv_std, device=device)


def _layernorm(device, rng):
    x, weight = normal(rng, 300, 250), normal(rng, 250)
    return *ops.t5_layernorm(x, weight, device=device), *ops.layernorm_backward(-x, x, weight, device=device)


def _transpose(device, rng):
    return [ops.transpose(normal(rng, 300, 200), (1, 0), device=device)]


@pytest.mark.parametrize(
    ("target", "operation"),
    [("gfx906", _sgemm), ("gfx90a", _sgemm), ("gfx803", _batchnorm), ("gfx942", _layernorm), ("gfx900", _transpose)],
)
def test_shipped_kernels(target, operation):
    compare(
        lambda: operation(gcnasm.open_device("emu", target=target), np.random.default_rng(1)), pause=1500, samples=6
    )


def test_avx2_code(monkeypatch):
    if "avx2" not in compiler.host().features:
        pytest.skip("needs a processor with AVX2")
    monkeypatch.setenv("GCNASM_CPU", "x86-64-v3")
    script = "from tests.emulator.test_translator import *; assert compiler.host().width == 8; run_addresses(7)"
    result = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_same_functions_compile_for_arm():
    compiler.llvm.initialize_all_targets()
    compiler.llvm.initialize_all_asmprinters()
    jobs = run_addresses(0)
    functions = [tiering.function(job, f"f{index}", compiler.host().width) for index, job in enumerate(jobs[:2])]
    code = compiler.compile_functions(functions, Host("aarch64-unknown-linux-gnu", "generic", "+neon"))
    assert code[:4] == b"\x7fELF" and int.from_bytes(code[18:20], "little") == 183  # EM_AARCH64


SUM = """
    s_load_dwordx4 s[4:7], s[0:1], 0
    s_load_dword s8, s[0:1], 16
    v_lshlrev_b32 v1, 2, v0
    v_mov_b32 v2, v1
    v_mov_b32 v4, 0
    s_waitcnt 0
again:
    global_load_dword v3, v2, s[4:5]
    v_add_u32 v2, 256, v2
    s_waitcnt 0
    v_mad_u32_u24 v4, v4, 3, v3
    s_sub_u32 s8, s8, 1
    s_cmp_lg_u32 s8, 0
    s_cbranch_scc1 again
    global_store_dword v1, v4, s[6:7]
    s_endpgm
"""


def test_an_unrolled_loop_runs_any_number_of_rounds():
    data, counts = np.arange(64 * 500, dtype=np.uint32).reshape(-1, 64), [500, *range(1, 20)]
    with translated():
        kernel = load_kernel(SUM, ["int*", "int*", "int"])
        for count in counts:
            kernel(1, 64, (data, result := np.zeros(64, np.uint32), count))
            expected = np.zeros(64, np.uint32)
            for row in data[:count]:
                expected = (expected & 0xFFFFFF) * 3 + row
            np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("short_by", [1, 27, 64 * 3 + 5])
def test_a_fault_in_translated_code_names_its_line_and_lane(short_by):
    def fault():
        with pytest.raises(gcnasm.KernelFault) as raised:
            arrays = np.zeros(64 * 500 - short_by, np.int32), np.zeros(64, np.int32)
            load_kernel(SUM, ["int*", "int*", "int"])(1, 64, (*arrays, 500))
        (found,) = raised.value.diagnostics
        return found.origin.line, found.message

    with translated() as jobs:
        line, message = fault()
    with interpreted():
        assert (line, message) == fault()
    assert jobs and line == 13 and f"global_load_dword in lane {-short_by % 64} of wave 0" in message


def test_a_register_stays_alive_in_lanes_that_are_off():
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        s_mov_b32 s6, 400
        v_mov_b32 v2, 0
    again:
        v_add_u32 v1, s6, v0
        s_mov_b64 exec, 0xff
        v_mov_b32 v1, 7
        s_mov_b64 exec, -1
        v_add_u32 v2, v2, v1
        v_mov_b32 v3, v2
        s_mov_b64 exec, 1
        v_mov_b32 v3, 0
        v_readlane_b32 s7, v3, 40
        s_mov_b64 exec, -1
        s_sub_u32 s6, s6, 1
        s_cmp_lg_u32 s6, 0
        s_cbranch_scc1 again
        v_lshlrev_b32 v0, 2, v0
        v_add_u32 v2, s7, v2
        s_waitcnt 0
        global_store_dword v0, v2, s[4:5]
        s_endpgm
    """
    with translated() as jobs:
        load_kernel(body, ["int*"])(1, 64, (result := np.zeros(64, np.int32),))
    sums = np.where(np.arange(64) < 8, 7 * 400, 200 * 401 + 400 * np.arange(64))
    assert jobs and result.tolist() == (sums + sums[40]).tolist()


def test_a_short_run_is_not_translated_and_a_long_one_is(monkeypatch):
    installed, install = [], tiering.Sampler.install
    monkeypatch.setattr(tiering.Sampler, "install", lambda *args: installed.append(install(*args)))
    kernel = gcnasm.open_device("emu").load(gcnasm.assemble(ASM / "saxpy.s", target="gfx906"))["saxpy"]
    for size, is_translated in ((1 << 16, False), (1 << 24, True)):
        x, y = np.ones((2, size), np.float32)
        kernel(size // 256, 256, (x, y, 2.0, size))
        assert (y == 3).all() and bool(installed) == is_translated


def test_an_endless_loop_is_stopped_after_its_translation():
    with translated() as jobs, pytest.raises(gcnasm.KernelFault, match=r"timed out.*\n.*k\.s:7"):
        load_kernel("s_mov_b32 s4, 1\nagain: v_add_u32 v0, 1, v0\ns_cmp_eq_u32 s4, 1\ns_cbranch_scc1 again\ns_endpgm")(
            1, 64, (), timeout=0.3
        )
    assert jobs


def test_memory_does_not_grow_with_the_grid(monkeypatch):
    mapped, allocate = [], worker.sparse_memory
    monkeypatch.setattr(worker, "sparse_memory", lambda size: mapped.append(size) or allocate(size))
    kernel, needs = load_kernel("s_endpgm", device=gcnasm.open_device("emu", threads=2)), []
    with interpreted():
        for groups in (10_000, 3_000_000):
            tracemalloc.start()
            kernel(groups, 64, ())
            needs.append(tracemalloc.get_traced_memory()[1] + sum(mapped))
            tracemalloc.stop()
            mapped.clear()
    assert needs[1] < needs[0] + 100_000

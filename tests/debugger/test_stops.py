"""Where the debugger stops, and what it shows there, through `Kernel.debug`."""

import subprocess
import threading

import ml_dtypes
import numpy as np
import pytest

import gcnasm
from tests.debugger.support import MIRROR, all_stops, kernel_of, line_of, mirror_arrays, mirrored
from tests.support import EVERY_TARGET, load_kernel, program, waves_of, write


def places(stops):
    return [(stop.group, stop.wave, stop.line) for stop in stops]


def test_a_breakpoint_stops_every_wave_before_its_line_and_changes_no_result():
    x, y = mirror_arrays(3)
    with kernel_of().debug(3, 128, (x, y)) as run:
        run.break_at(line_of("store"))
        first = run.resume()
        assert not y.any()
        stops = [first, *all_stops(run)]
        assert run.resume() is None
    assert places(stops) == [(group, wave, line_of("store")) for group in range(3) for wave in range(2)]
    np.testing.assert_array_equal(y, mirrored(x))
    np.testing.assert_array_equal(np.concatenate([stop.read("v_other", np.float32) for stop in stops]), y)
    np.testing.assert_array_equal(stops[-1].lds(np.float32)[:128], 2 * x[-128:])


@pytest.mark.parametrize(("target", "lanes"), waves_of(EVERY_TARGET))
def test_every_target_can_be_stepped_through_a_barrier(target, lanes):
    barrier = "s_barrier_signal -1\n s_barrier_wait -1" if target == "gfx1201" else "s_barrier"
    source = f"""
        .kernel k, block={2 * lanes}{f", wave={lanes}" * target.startswith("gfx1")}
        .vgprs twice
          v_lshlrev_b32 v[v_twice], 1, v[v_local_x] // first
          {barrier}
          s_endpgm // last
        .end_kernel
    """
    with kernel_of(source, target).debug(2, 2 * lanes) as run:
        run.break_at(line_of("first", source), condition="group == 1 && wave == 1")
        assert run.resume().undefined("v_twice").all()
        while (stop := run.step()).line != line_of("last", source):
            assert (stop.group, stop.wave) == (1, 1)
        assert stop.read("v_twice").tolist() == list(range(2 * lanes, 4 * lanes, 2))
        assert not stop.undefined("v_twice").any()


def test_places_are_lines_labels_and_addresses(tmp_path):
    with kernel_of().debug(1, 128, mirror_arrays(1)) as run:
        assert run.break_at(line_of("nothing")).line == line_of("call")
        assert run.break_at("mirror").line == line_of("first")
        label = run.break_at("read_back")
        assert label.line == line_of("mirror")
        assert run.break_at("read_back+8").line == run.break_at(f"*{min(label.sites) + 8:#x}").line == line_of("read")

    write(tmp_path, ".macro pause\n s_nop 1\n s_nop 2\n.endm\n", "include/pause.inc")
    path = write(tmp_path, '.include "include/pause.inc"\n.kernel k\n.rept 3\n pause\n.endr\n s_endpgm\n.end_kernel\n')
    kernel = gcnasm.open_device("emu").load(gcnasm.assemble(path, target="gfx906"))["k"]
    with kernel.debug(1, 64) as run:
        run.break_at(3, file="pause.inc")
        run.break_at(4)
        assert [(stop.line, stop.instruction) for stop in all_stops(run)] == [(4, "s_nop 1"), (3, "s_nop 2")] * 3


def test_step_enters_macros_and_next_and_finish_leave_them():
    with kernel_of().debug(1, 128, mirror_arrays(1)) as run:
        run.break_at(line_of("wait"))
        run.resume()
        assert run.next().line == line_of("call")
        assert run.next().line == line_of("after call")
        run.resume()
        stop = run.step()
        assert [(frame.macro, frame.line) for frame in stop.frames] == [
            ("double", line_of("in double")),
            ("scale_and_keep", line_of("in scale_and_keep")),
            (None, line_of("call")),
        ]
        assert run.finish().line == line_of("keep")
        assert run.finish().line == line_of("after call")
        with pytest.raises(gcnasm.UsageError, match="not inside a macro"):
            run.finish()


def test_a_step_follows_its_wave_and_then_the_next_that_runs():
    x, y = mirror_arrays(2)
    with kernel_of().debug(2, 128, (x, y)) as run:
        run.break_at(line_of("barrier"), condition="group == 0")
        run.resume()
        assert [wave.line for wave in run.waves()] == [line_of("barrier"), line_of("first")]
        run.select(1)
        assert places([run.step()]) == [(0, 1, line_of("first") + 1)]
        assert run.select(0).line == line_of("barrier")
        assert places([run.step()]) == [(0, 0, line_of("mirror"))]
        stops = list(iter(run.step, None))
    assert list(dict.fromkeys((stop.group, stop.wave) for stop in stops)) == [(0, 0), (0, 1), (1, 0), (1, 1)]
    np.testing.assert_array_equal(y, mirrored(x))


VALUES = np.array([-np.inf, -2.5, -1e-45, -0.0, 0.0, 1e-45, 1.0, 2.5, np.inf, np.nan] + [7.0] * 118, np.float32)
BITS = VALUES.view(np.uint32)
LANES = np.arange(128)


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("v_value > 0.0", VALUES > 0),
        ("v_value == 0.0", VALUES == 0),
        ("v_value != 7.0", VALUES != 7),
        ("v_value <= -2.5", VALUES <= -2.5),
        ("v_value == nan", np.isnan(VALUES)),
        ("v_value != nan && v_value/f < 2", VALUES < 2),
        ("v_value < 0", BITS.view(np.int32) < 0),
        ("v_value >= 0x7f800000", BITS >= 0x7F800000),
        ("v_value.h/bf16 == 2.5", VALUES == 2.5),
        ("v_own/u > v_value || lane == 70 - 64 and wave == 1", (4 * LANES > BITS) | (LANES == 70)),
        ("s_group_x == 0 && exec == -1 && v0 >= 100", LANES >= 100),
        ("group == (0, 0, 0) && group.y > 0", LANES < 0),
    ],
)
def test_a_condition_holds_in_the_lanes_in_which_numpy_says_so(condition, holds):
    with kernel_of().debug(1, 128, (VALUES, np.zeros(128, np.float32))) as run:
        run.break_at(line_of("call"), condition=condition)
        assert [64 * stop.wave + lane for stop in all_stops(run) for lane in stop.lanes] == LANES[holds].tolist()


def test_registers_are_read_by_any_of_their_names_as_any_type():
    body = """
        .set v_pair, 4
        .set count, 9
        s_mov_b32 s[count], -3
        v_cvt_f64_u32 v[v_pair:v_pair+1], v0
        v_mov_b32 v6, 0x40003c00
        v_accvgpr_write_b32 a3, v0
        v_cmpx_gt_u32 vcc, 40, v0
        v_mov_b32 v7, 1
        last: s_endpgm
    """
    with load_kernel(body, target="gfx90a").debug(1, 64) as run:
        run.break_at("last")
        stop = run.resume()
    for name in ("v_pair", "v4", "$v[4:5]", "v[v_pair : v_pair + 1]", "v_pair+0"):
        assert stop.read(name, np.float64).tolist() == list(range(64))
    assert stop.read("count", np.int32).tolist() == [-3]
    assert stop.read("v6", np.float16).tolist() == [[1, 2]] * 64
    assert stop.read("v6.h", ml_dtypes.bfloat16).tolist() == [2] * 64
    assert stop.read("a3").tolist() == list(range(64))
    assert stop.read("exec", np.uint64)[0] == stop.read("vcc", np.uint64)[0] == stop.exec == 2**40 - 1
    assert stop.active.tolist() == (~stop.undefined("v7")).tolist() == [True] * 40 + [False] * 24
    assert stop.undefined("v50").all()


def test_pending_loads_are_listed_with_the_wait_that_covers_each():
    with kernel_of().debug(1, 128, mirror_arrays(1)) as run:
        run.break_at(line_of("wait"))
        stop = run.resume()
        (load,) = stop.loads
        assert stop.isa.format_wait(load.wait) == "s_waitcnt vmcnt(0)"
        assert load.registers == 1 << stop.registers("v_value").first
        assert run.step().loads == []


@pytest.mark.parametrize(
    ("place", "options", "expected"),
    [
        ("y[130]", {}, [(1, 0, "store", (2,), 0, 2 * 253)]),
        ("x+8", {"reads": True, "size": 8}, [(0, 0, "load", (2, 3), 2, 2)]),
        ("x", {}, []),
        ("lds_spare", {"reads": True}, []),
        (
            "lds_tile[127]",
            {"reads": True, "writes": False},
            [(0, 0, "read", (0,), 254, 254), (1, 0, "read", (0,), 510, 510)],
        ),
        ("lds+4", {"condition": "group == 0"}, [(0, 0, "keep", (1,), 0, 2)]),
    ],
)
def test_a_watchpoint_names_the_instruction_the_lanes_and_both_values(place, options, expected):
    with kernel_of().debug(2, 128, mirror_arrays(2)) as run:
        run.watch(place, **options)
        stops = all_stops(run)
    found = [
        (stop.group, stop.wave, stop.line, stop.lanes, *np.frombuffer(b"".join(stop.access[1:]), np.float32))
        for stop in stops
    ]
    assert found == [(group, wave, line_of(comment), *rest) for group, wave, comment, *rest in expected]


def test_scalar_flat_and_buffer_accesses_are_watched_too():
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        s_waitcnt lgkmcnt(0)
        s_load_dwordx2 s[8:9], s[4:5], 16
        s_mov_b32 s6, 24
        s_mov_b32 s7, 0x20000
        v_lshlrev_b32 v1, 2, v0
        buffer_store_dword v0, v1, s[4:7], 0 offen
        s_mov_b64 s[10:11], src_shared_base
        v_mov_b32 v2, s11
        flat_store_dword v[1:2], v0
        s_endpgm
    """
    with load_kernel(body, ["uint*"], lds=256).debug(1, 64, (np.zeros(64, np.uint32),)) as run:
        run.watch("p0+20", 8, reads=True)  # the buffer's range check drops lane 6
        run.watch("lds+12")
        found = [(stop.instruction.split()[0], str(stop.access.extent), len(stop.lanes)) for stop in all_stops(run)]
    assert found == [
        ("s_load_dwordx2", "p0+0x14", 64),
        ("buffer_store_dword", "p0+0x14", 1),
        ("flat_store_dword", "lds+0xc", 1),
    ]


def test_a_fault_leaves_even_the_address_that_the_load_overwrites():
    x, y = mirror_arrays(2)
    source = MIRROR.replace("global_load_dword v[v_value]", "global_load_dword v[v_at]")
    with kernel_of(source).debug(1, 128, (x[:100], y)) as run:
        (stop,) = all_stops(run)
        assert run.findings == list(stop.findings)
    assert (stop.reason, stop.wave, stop.line, stop.findings[0].rule) == ("fault", 1, line_of("load"), "bad-access")
    assert stop.read("v_at").tolist() == list(range(256, 512, 4))


def test_a_debug_trap_can_be_passed_and_any_other_cannot():
    with load_kernel("s_mov_b32 s9, 1\n s_trap 3\n s_mov_b32 s9, 2\n s_trap 2\n s_endpgm").debug(1, 64) as run:
        found = [(stop.reason, stop.read("s9")[0]) for stop in all_stops(run)]
    assert found == [("trap", 1), ("fault", 2)]


@pytest.mark.parametrize(
    ("lost", "rule", "comment"),
    [("s_waitcnt vmcnt(0)", "missing-wait", "in double"), ("s_barrier", "lds-race", "keep")],
)
def test_a_checked_launch_stops_once_at_each_finding(lost, rule, comment):
    source = MIRROR.replace(lost, "s_nop 0")
    with kernel_of(source).debug(2, 128, mirror_arrays(2)) as run:
        assert run.resume() is None
    with kernel_of(source, check=True).debug(2, 128, mirror_arrays(2)) as run:
        stops = all_stops(run)
    stop = next(stop for stop in stops if stop.findings[0].rule == rule)
    assert len({(each.findings[0].rule, each.line) for each in stops}) == len(stops)
    assert (stop.reason, stop.group, stop.line) == ("finding", 0, line_of(comment))
    if rule == "missing-wait":
        assert len(stop.loads) == 1
        assert stop.read("v_value", np.float32).tolist() == list(range(64))  # it has not been doubled yet


def test_a_workgroup_may_wait_for_a_later_one():
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_mov_b32 v1, 0
        s_waitcnt lgkmcnt(0)
        s_cmp_eq_u32 s2, 0
        s_cbranch_scc0 signal
        poll: global_load_dword v2, v1, s[4:5] glc
        s_waitcnt vmcnt(0)
        v_cmp_eq_u32 vcc, 0, v2
        s_cbranch_vccnz poll
        heard: s_endpgm
        signal: v_mov_b32 v2, 5
        global_store_dword v1, v2, s[4:5]
        s_endpgm
    """
    with load_kernel(body, ["uint*"]).debug(2, 64, (np.zeros(1, np.uint32),), timeout=30) as run:
        run.break_at("heard")
        assert [(stop.reason, stop.read("v2")[0]) for stop in all_stops(run)] == [("breakpoint", 5)]


def test_a_hang_is_stopped_by_a_timeout_or_an_interrupt_and_can_go_on():
    kernel = load_kernel("s_mov_b32 s9, 0\n again: s_add_u32 s9, s9, 1\n s_branch again")
    with kernel.debug(1, 64, timeout=0.05) as run:
        first, second = run.resume(), run.resume()
    assert first.reason == second.reason == "timeout"
    assert first.read("s9") < second.read("s9")
    with kernel.debug(1, 64) as run:
        threading.Timer(0.05, run.interrupt).start()
        assert run.resume().reason == "interrupt"


def test_compiled_code_is_stepped_by_its_lines_and_over_its_calls(tmp_path):
    source = write(
        tmp_path,
        """\
        __attribute__((noinline)) static int triple(int x) {
          return 3 * x + 1;
        }
        kernel void k(global int* y) {
          int x = triple(y[0]);
          y[1] = x;
        }
        """,
        "k.cl",
    )
    command = [program("clang-22"), "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx906", "-nogpulib", "-O1", "-g"]
    subprocess.run([*command, source, "-o", tmp_path / "k.co"], check=True)
    kernel = gcnasm.open_device("emu").load(tmp_path / "k.co")["k"]
    y = np.array([4, 0], np.int32)
    with kernel.debug(1, 64, (y,)) as run:
        assert {stop.line for stop in iter(run.next, None)} - {None} == {4, 5, 6, 7}
    assert y[1] == 13
    with kernel.debug(1, 64, (y,)) as run:
        run.break_at(2)
        assert run.resume().line == 2


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda run: run.break_at(999), "no code at line 999"),
        (lambda run: run.break_at(3, file="other.s"), "other.s does not name"),
        (lambda run: run.break_at("read_bak"), "did you mean read_back"),
        (lambda run: run.break_at("read_back+2"), "no instruction of mirror starts at"),
        (lambda run: run.break_at(2.5), "whole number"),
        (lambda run: run.break_at(20, condition="wave == 2"), "from 0 to 1"),
        (lambda run: run.break_at(20, condition="wave = 1"), "compares two things"),
        (lambda run: run.break_at(20, condition="v_vaule > 1"), "did you mean v_value"),
        (lambda run: run.break_at(20, condition="v1 > v_own*2"), "no register"),
        (lambda run: run.break_at(20, condition="v1 > 1 << 40"), "does not fit"),
        (lambda run: run.break_at(20, condition="v[0:3] == 0"), "4 registers"),
        (lambda run: run.break_at(20, condition="v1 == 1 && " * 1000), "at most 4,096"),
        (lambda run: run.watch("y[128]"), "512 bytes"),
        (lambda run: run.watch("z"), "no buffer z"),
        (lambda run: run.watch("64"), "lds[+]64"),
        (lambda run: run.delete(7), "no breakpoint"),
        (lambda run: run.step().read("v256"), "v0 to v255"),
        (lambda run: run.step().read("a0"), "no AGPRs"),
        (lambda run: run.step().read("v255", np.float64), "v0 to v255"),
        (lambda run: run.step().read("value"), "did you mean v_value"),
        (lambda run: run.step() and run.select(5), "those that are: 0 and 1"),
        (lambda run: run.close() or run.resume(), "cannot go on"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with kernel_of().debug(1, 128, mirror_arrays(1)) as run, pytest.raises(gcnasm.Error, match=message):
        mistake(run)


def test_a_launch_that_is_refused_or_abandoned_leaves_nothing_mapped():
    kernel = kernel_of()
    with kernel.debug(1, 128, mirror_arrays(1)) as run:
        run.step()
    regions = len(kernel.device.space.regions())
    with pytest.raises(gcnasm.LaunchError, match="128"):
        kernel.debug(1, 64, mirror_arrays(1))
    with kernel.debug(1, 128, mirror_arrays(1)) as run:
        run.step()
    assert len(kernel.device.space.regions()) == regions


def test_an_index_in_an_lds_array_counts_its_own_elements():
    with kernel_of(MIRROR.replace("f32 spare[4]", "f16 spare[4]")).debug(1, 128, mirror_arrays(1)) as run:
        extent = run.watch("lds_spare[3]").extent
    assert (extent.offset, extent.size, extent.dtype) == (512 + 6, 2, np.float16)


def test_a_watchpoint_may_be_deleted_at_a_finding_in_the_middle_of_its_instruction():
    with kernel_of(MIRROR.replace("s_barrier", "s_nop 0"), check=True).debug(1, 128, mirror_arrays(1)) as run:
        point = run.watch("lds_tile[127]")
        while run.resume().line != line_of("keep"):
            pass
        run.delete(point)
        assert run.resume().point is point


def test_a_scalar_load_with_a_negative_offset_is_watched():
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        s_waitcnt lgkmcnt(0)
        s_add_u32 s4, s4, 32
        s_addc_u32 s5, s5, 0
        s_load_dword s8, s[4:5], -8
        s_waitcnt lgkmcnt(0)
        s_endpgm
    """
    with load_kernel(body, ["uint*"]).debug(1, 64, (np.zeros(64, np.uint32),)) as run:
        run.watch("p0+24", reads=True)
        found = [(stop.instruction.split()[0], str(stop.access.extent)) for stop in all_stops(run)]
    assert found == [("s_load_dword", "p0+0x18")]

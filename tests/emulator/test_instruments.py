"""Instruments together, and the interface that they share."""

import itertools

import pytest

import gcnasm
from gcnasm.emulator.backends.cpu.state import layout
from gcnasm.emulator.instrument.interface import Instrument, Session
from gcnasm.emulator.instrument.ops import instrument_op
from gcnasm.emulator.instrument.tracer import Tracer
from gcnasm.emulator.ir.ops import NUMBER
from gcnasm.emulator.machine import device
from tests.emulator.short_kernels import STORE, WAIT_LGKM, launch, text_of
from tests.support import gcnasm_command, kernel_source, write

EXCHANGE = f"ds_write_b32 v1, v0|{WAIT_LGKM}|s_barrier|v_xor_b32 v3, 256, v1|ds_read_b32 v2, v3|{WAIT_LGKM}|{STORE}"


@pytest.mark.parametrize(("check", "profile", "trace"), list(itertools.product([False, True], repeat=3)))
def test_each_instrument_gives_the_same_whichever_others_are_on(check, profile, trace):
    lines = []
    options = {"check": check, "profile": profile, "trace": lines.append if trace else None}
    result = launch(EXCHANGE, **options)
    if profile:
        assert result.profile.instructions == 2 * 11
        assert (result.profile.lds_bytes_read, result.profile.bytes_written) == (512, 512)
    else:
        assert result.profile is None
    if trace:
        assert len(lines) == 11
        assert lines[7].endswith("v2 = 0x40, 0x41, 0x42, 0x43, ...")
    if check:
        with pytest.raises(gcnasm.KernelFault, match="lds-race"):
            launch(EXCHANGE.replace("s_barrier|", ""), **options)


SIZE_RECORD = layout(size="u4")


@instrument_op(SIZE_RECORD, NUMBER)
def stop_with_size(context, size):
    context.record["size"] = size
    context.stop_for_session()


def test_another_instrument_needs_only_the_interface(monkeypatch):
    sizes = []

    class SizeSession(Session):
        def attach(self, worker, record):
            self.record = record

        def handle_stop(self, worker):
            sizes.append(int(self.record["size"]))

    class SizeLogger(Instrument):
        RECORD = SIZE_RECORD

        def at_access(self, site, access):
            yield site.op(stop_with_size, access.size)

        def begin(self, context):
            return SizeSession()

    monkeypatch.setattr(device, "instruments_for", lambda *_: (Tracer, SizeLogger))
    lines = []
    launch("ds_write_b16 v1, v0|global_store_byte v1, v0, s[4:5]", block=64, trace=lines.append)
    assert sizes == [8, 2, 1]
    assert len(lines) == 6


def test_a_long_launch_reports_progress():
    seen = []
    launch(
        "s_mov_b32 s8, 100000|again:|s_sub_u32 s8, s8, 1|s_cbranch_scc0 again",
        200,
        64,
        progress=lambda *now: seen.append(now),
    )
    assert seen == sorted(seen)
    assert 0 < seen[-1][0] <= seen[-1][1] == 200


def test_the_command_line_checks_traces_and_profiles(tmp_path):
    path = write(tmp_path, kernel_source(text_of(STORE), ["int*"]))
    run = ("run", path, "--target", "gfx906", "--block", "64", "zeros:i32:64")
    checked = gcnasm_command(*run, "--check")
    assert checked.returncode == 1
    assert "error[undefined-register]" in checked.stderr
    seen = gcnasm_command(*run, "--trace", "--profile").stdout
    assert "v1 = 0x0, 0x4" in seen
    assert "8 bytes read, 256 written" in seen

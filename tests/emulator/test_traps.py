"""Traps, abort, and assertions."""

import numpy as np
import pytest

import gcnasm
from gcnasm.emulator.machine.pacing import Pacing
from tests.emulator.device_library import build, launch
from tests.support import load_kernel

# The sentence is the one that HIP's __assert_fail prints. As there, it is built on the stack.
SOURCE = r"""
DEVICE u64 __ockl_fprintf_stderr_begin();
DEVICE u64 __ockl_fprintf_append_string_n(u64, const char *, u64, unsigned);
DEVICE u64 __ockl_fprintf_append_args(u64, unsigned, u64, u64, u64, u64, u64, u64, u64, unsigned);
DEVICE u64 send(u64 message, const char *text, bool is_last = false) {
    int size = 0;
    while (text[size++]);
    return __ockl_fprintf_append_string_n(message, text, size, is_last);
}
DEVICE __attribute__((noinline)) void fail(const char *condition, int line, const char *function) {
    volatile char sentence[] = "%s:%u: %s: Device-side assertion `%s' failed.\n";
    u64 message = send(send(__ockl_fprintf_stderr_begin(), (const char *)sentence), __FILE__);
    message = __ockl_fprintf_append_args(message, 1, line, 0, 0, 0, 0, 0, 0, 0);
    send(send(message, function), condition, true);
    __builtin_trap();
}
#define assert(condition) ((condition) ? (void)0 : fail(#condition, __LINE__, __PRETTY_FUNCTION__))
DEVICE inline void abort() { __builtin_trap(); }
DEVICE inline void give_up(int lane) {
    if (LANE == lane) abort();
}

KERNEL asserts(int limit) {
    assert(GROUP < 3);
    assert(ITEM < limit && "too far");
}
KERNEL aborts(int lane) { give_up(lane); }
KERNEL traps(int lane) { if (LANE >= lane) __builtin_trap(); }
"""


def line_of(text):
    return next(number for number, line in enumerate(SOURCE.splitlines(), 1) if text in line)


def kernel_of(name, target="gfx906", *flags, version=5, **options):
    return gcnasm.open_device("emu", **options).load(build(SOURCE, target, *flags, version=version))[name]


@pytest.mark.parametrize(
    ("target", "version", "options"),
    [("gfx803", 4, {"threads": 3}), ("gfx906", 5, {"pedantic": True}), ("gfx942", 5, {"threads": 3})],
)
def test_an_assertion_is_reported_at_its_own_line_with_no_debug_information(target, version, options):
    kernel = kernel_of("asserts", target, version=version, **options)
    assert launch(kernel, 2, 128, 256) == ([], [], [])
    outcome = launch(kernel, 6, 128, 380)
    (finding,) = outcome.findings
    line = line_of("too far")
    assert (finding.rule, finding.file, finding.line) == ("trap", "k.hip", line)
    assert finding.message == (
        'the assertion `ITEM < limit && "too far"` in void asserts(int) fails in lane 60 and 3 more '
        "of wave 1 of workgroup (2, 0, 0)"
    )
    sentence = f"""k.hip:{line}: void asserts(int): Device-side assertion `ITEM < limit && "too far"' failed.\n"""
    assert outcome.stderr.count(sentence.encode()) == 4


def test_an_assertion_stays_with_its_wave_wherever_a_turn_ends():
    kernel = kernel_of("asserts")
    for turn in range(1, 60):
        kernel.device.pacing = Pacing(turn=turn)
        (finding,) = launch(kernel, 1, 256, 70).findings
        lanes = "lane 6 and 57 more of wave 1 " if "wave 1 " in finding.message else "lane 0 and 63 more"
        assert lanes in finding.message


def test_abort_is_reported_where_it_is_called():
    (finding,) = launch(kernel_of("aborts", "gfx906", "-g"), 1, 128, 70).findings
    assert (finding.rule, finding.line) == ("trap", line_of(") abort()"))
    assert finding.message == "wave 1 of workgroup (0, 0, 0) calls abort, with lane 6 on"
    assert [(note.message, note.line) for note in finding.notes] == [
        ("give_up is called here", line_of("KERNEL aborts"))
    ]


def test_a_trap_in_compiled_code():
    (finding,) = launch(kernel_of("traps", "gfx906", "-g"), 1, 64, 62).findings
    assert (finding.rule, finding.line) == ("trap", line_of("KERNEL traps"))
    assert "lane 62 and 1 more" in finding.message
    (finding,) = launch(kernel_of("traps"), 1, 64, 62).findings
    assert (finding.kernel, finding.line) == ("traps", None)
    assert "compile with -g" in finding.help


STORE = "s_load_dwordx2 s[4:5], s[0:1], 0\nv_mov_b32 v1, 7\ns_waitcnt 0\nglobal_store_dword v0, v1, s[4:5]\ns_endpgm"


@pytest.mark.parametrize("trap_id", [1, 2, 255])
def test_a_trap_in_assembly_stops_the_wave_at_its_line(trap_id):
    out = np.zeros(1, np.int32)
    with pytest.raises(gcnasm.KernelFault, match=rf"error\[trap\].*`s_trap {trap_id}`") as fault:
        load_kernel(f"s_nop 0\ns_trap {trap_id}\n{STORE}", ["int*"])(1, 1, (out,))
    assert fault.value.diagnostics[0].origin.text == f"s_trap {trap_id}"
    assert out[0] == 0


def test_a_debug_trap_is_a_note_and_the_wave_goes_on():
    out = np.zeros(1, np.int32)
    assert load_kernel(f"s_trap 3\n{STORE}", ["int*"])(2, 1, (out,)).hidden_notes == 1
    assert out[0] == 7
    pedantic = gcnasm.open_device("emu", pedantic=True)
    with pytest.raises(gcnasm.KernelFault, match=r"note\[trap\].*debug trap"):
        load_kernel(f"s_trap 3\n{STORE}", ["int*"], device=pedantic)(1, 1, (out,))


def test_an_interrupt_that_nothing_listens_for_does_nothing_and_other_messages_are_left_out():
    out = np.zeros(1, np.int32)
    load_kernel(f"s_sendmsg sendmsg(MSG_INTERRUPT)\n{STORE}", ["int*"])(1, 1, (out,))
    assert out[0] == 7
    with pytest.raises(gcnasm.KernelFault, match="not-emulated"):
        load_kernel("s_sendmsg 6\ns_endpgm")(1, 1)

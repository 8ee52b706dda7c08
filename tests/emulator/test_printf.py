"""HIP's two kinds of printf and OpenCL's, through AMD's device library; and kernels that misuse them."""

import io
import sys

import numpy as np
import pytest

import gcnasm
from gcnasm import limits
from tests.emulator.device_library import build, launch, with_hidden_argument
from tests.support import assemble_text, kernel_source
from tests.support.tiers import translated

BUFFERED = "-mprintf-kind=buffered"
LONG = "a string that is too long for one packet, which holds seven words of eight bytes"
HIP = f"""
KERNEL k(int *returned) {{
    const char *names[] = {{"", "seven..", "eight...", "{LONG}"}};
    int i = ITEM;
    if (i % 5)
        returned[i] = printf("%4d: %-9s|%*d %.2f %llx %c\\\\n\\n", i, names[i % 4], 5, -i, i / 4.0f, 1ull << 40, 'a' + i % 26);
}}
KERNEL chosen_format(int *returned) {{ printf(LANE ? "odd %d\\n" : "even\\n", LANE); }}
KERNEL then_fault(int *returned) {{ printf("before\\n"); returned[1 << 20] = 1; }}
KERNEL endless(int *returned) {{ while (true) printf("%100d\\n", 1); }}
KERNEL fill(int *returned) {{ for (int i = 0; i < 1000; i++) returned[LANE] += printf("%d", i); }}
KERNEL impatient(int *returned) {{
    if (GROUP == 1) __atomic_store_n(returned, 1, __ATOMIC_RELAXED);
    while (!__atomic_load_n(returned, __ATOMIC_RELAXED)) printf(".");
}}
KERNEL race(int *returned) {{
    if (GROUP == 0) returned[0] = 1;
    printf("between\\n");
    if (GROUP == 1) returned[1] = returned[0];
}}
"""


def line_of(item):
    name = ("", "seven..", "eight...", LONG)[item % 4]
    return f"{item:4}: {name:9}|{-item:5} {item / 4:.2f} 10000000000 {chr(97 + item % 26)}\\n\n".encode()


def hip_kernel(name, *flags, target="gfx906", version=5, **options):
    device = gcnasm.open_device("emu", **options)
    kernel = device.load(build(HIP, target, *flags, version=version))[name]
    return kernel, device.to_device(np.zeros(1000, np.int32))


@pytest.mark.parametrize(
    ("target", "version", "flags", "options"),
    [
        ("gfx906", 5, (), {"threads": 3}),
        ("gfx906", 5, (), {"pedantic": True}),
        ("gfx803", 4, (), {"threads": 3}),
        ("gfx942", 5, (), {"pedantic": True}),
        ("gfx906", 5, (BUFFERED,), {"threads": 3}),
        ("gfx90a", 4, (BUFFERED,), {"pedantic": True}),
    ],
)
def test_hip(target, version, flags, options):
    kernel, returned = hip_kernel("k", *flags, target=target, version=version, **options)
    outcome = launch(kernel, 5, 200, returned)
    assert (outcome.findings, outcome.stderr) == ([], [])
    assert sorted(outcome.stdout) == [line_of(item) for item in range(1000) if item % 5]
    lengths = [len(line_of(item)) if item % 5 and not flags else 0 for item in range(1000)]
    assert returned.to_host().tolist() == lengths


def test_translated_code_with_short_turns():
    with translated(pause=150) as jobs:
        kernel, returned = hip_kernel("chosen_format", threads=2)
        outcome = launch(kernel, 4, 256, returned)
    assert jobs
    assert sorted(outcome.stdout) == sorted(4 * [b"even\n", *(b"odd %d\n" % lane for lane in range(1, 256))])


@pytest.mark.parametrize("flags", [(), (BUFFERED,)])
def test_a_format_that_is_chosen_at_run_time(flags):
    kernel, returned = hip_kernel("chosen_format", *flags)
    assert sorted(launch(kernel, 1, 2, returned).stdout) == [b"even\n", b"odd 1\n"]


@pytest.mark.parametrize("flags", [(), (BUFFERED,)])
def test_what_is_printed_before_a_fault_comes_out(flags):
    kernel, returned = hip_kernel("then_fault", *flags)
    outcome = launch(kernel, 1, 1, returned)
    assert (outcome.stdout, outcome.rules) == ([b"before\n"], {"bad-access"})


def test_the_printf_buffer_is_printed_after_a_time_out():
    kernel, returned = hip_kernel("endless", BUFFERED)
    outcome = launch(kernel, 1, 1, returned, timeout=0.01)
    assert (set(outcome.stdout), outcome.rules) == ({b"%100d\n" % 1}, {"timeout"})


def test_text_goes_to_standard_output_by_default(capfd, monkeypatch):
    kernel, returned = hip_kernel("chosen_format")
    print("first")
    kernel(1, 1, (returned,))
    assert capfd.readouterr() == ("first\neven\n", "")
    monkeypatch.setattr(sys, "stdout", io.StringIO())
    kernel(1, 1, (returned,))
    assert sys.stdout.getvalue() == "even\n"


def test_an_endless_printf_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "OUTPUT_BYTES", 10_000)
    kernel, returned = hip_kernel("endless")
    outcome = launch(kernel, 1, 64, returned)
    assert (len(outcome.stdout), outcome.rules) == (10_000 // 101, {"output-limit"})


def test_a_full_printf_buffer_drops_calls_and_is_a_note(monkeypatch):
    monkeypatch.setattr(limits, "PRINTF_BUFFER_BYTES", 4096)
    kernel, returned = hip_kernel("fill", BUFFERED, pedantic=True)
    outcome = launch(kernel, 1, 1, returned)
    dropped = -returned.to_host()[0]
    assert 0 < dropped < 1000
    assert outcome.stdout == [b"%d" % number for number in range(1000 - dropped)]
    assert [(finding.rule, finding.severity) for finding in outcome.findings] == [("output-limit", "note")]


@pytest.mark.parametrize("flags", [(), (BUFFERED,)])
def test_a_printf_hides_no_race(flags):
    kernel, returned = hip_kernel("race", *flags, check=True)
    assert launch(kernel, 2, 1, returned).rules == {"global-race"}


def test_a_workgroup_that_prints_while_it_waits_lets_the_other_run():
    kernel, returned = hip_kernel("impatient", threads=1)
    outcome = launch(kernel, 2, 1, returned)
    assert outcome.findings == []
    assert 0 < len(outcome.stdout) < 10_000


OPENCL = r"""#pragma OPENCL EXTENSION cl_khr_fp16 : enable
__kernel void k(__global int *zero) {
    int z = *zero;
    printf("scalars: %d %u %ld %#x %hhd %hu %c\n", z - 1, z - 1, z - (1l << 40), z + 255, (char)(z - 2), (ushort)(z - 1), z + 'a');
    printf("floats: %f %.3e %g %5.1f\n", z + 0.5f, z + 1e100, z + 0.25f, 2.25f);
    printf("strings:\t[%s] [%8s] [%s] 100%%\n", "first", "abc", "");
    printf("%v4hld; %2.2v2hlf; %#v4hhx\n", (int4)(1, -2, 3, z), (float2)(1, z + 0.5f), (uchar4)(0xFA, 0xFB, 0xFC, z));
    printf("%v3hld; %v2hhd; %v3hd; %v2lf; %v2ld\n", (int3)(1, 2, z), (char2)(-1, z), (short3)(-3, z, 4),
           (double2)(z, 2), (long2)(-1, z));
    printf("%v8hu; %.0v16hlf; %v4hf", (ushort8)(z + 65535), (float16)(z + 7), (half4)(z + 1.5f));
    printf("spare %d\n", z, z);
}"""
OPENCL_LINES = [
    b"scalars: -1 4294967295 -1099511627776 0xff -2 65535 a\n",
    b"floats: 0.500000 1.000e+100 0.25   2.2\n",
    b"strings:\t[first] [     abc] [] 100%\n",
    b"1,-2,3,0; 1.00,0.50; 0xfa,0xfb,0xfc,0\n",
    b"1,2,0; -1,0; -3,0,4; 0.000000,2.000000; -1,0\n",
    b"; ".join(b",".join([element] * count) for element, count in ((b"65535", 8), (b"7", 16), (b"1.500000", 4))),
    b"spare 0\n",
]


@pytest.mark.parametrize(("target", "version"), [("gfx803", 4), ("gfx90a", 5)])
def test_opencl(target, version):
    device = gcnasm.open_device("emu", pedantic=True)
    kernel = device.load(build(OPENCL, target, language="cl", version=version))["k"]
    zero = device.to_device(np.zeros(1, np.int32))
    assert launch(kernel, 1, 1, zero) == (OPENCL_LINES, [], [])
    outcome = launch(kernel, 3, 70, zero)
    assert (sorted(outcome.stdout), outcome.findings) == (sorted(OPENCL_LINES * 210), [])


def storing(kind, dwords, formats=(), ending="s_endpgm"):
    """The outcome of a kernel that stores some dwords, given by their offsets, through a hidden pointer."""
    lines = ["s_load_dwordx2 s[4:5], s[0:1], 0", "s_waitcnt 0"]
    for offset, value in dwords.items():
        lines += [f"v_mov_b32 v1, {offset}", f"v_mov_b32 v2, {value}", "global_store_dword v1, v2, s[4:5]"]
    source = with_hidden_argument(kernel_source("\n".join([*lines, ending]), ["char*"]), kind, formats)
    return launch(gcnasm.open_device("emu").load(assemble_text(source))["k"], 1, 1)


@pytest.mark.parametrize(
    ("formats", "dwords", "words"),
    [
        (["1:0:a"], {0: -1}, "holds 4,294,967,295 bytes"),
        (["1:0:a"], {0: 4}, "the id 0"),
        (["1:1:4:%d"], {0: 6, 8: 1}, "size of 8, where 6 bytes are left"),
        (["1:1:4000000000:%s"], {0: 8, 8: 1}, "size of 4,000,000,004"),
        (["0:0:ab,a"], {0: 4, 8: 2}, "size of 0"),
        (["0:0:ab,a"], {0: 12, 8: 12 << 2 | 2, 12: 0xCD}, "the hash 0xcd"),
        (["0:0:ab,a"], {0: 12, 8: 12 << 2, 12: -1, 16: -1}, "format has no end"),
    ],
)
def test_a_damaged_printf_buffer(formats, dwords, words):
    (finding,) = storing("hidden_printf_buffer", dwords, formats).findings
    assert finding.rule == "bad-host-request"
    assert words in finding.message


def test_records_that_were_not_written_before_a_fault_are_skipped():
    outcome = storing("hidden_printf_buffer", {0: 16, 16: 1, 20: 5}, ["1:1:4:%d"], ending="s_trap 2")
    assert (outcome.stdout, outcome.rules) == ([b"5"], {"trap"})


def test_a_buffered_record_can_be_for_standard_error():
    assert storing("hidden_printf_buffer", {0: 12, 8: 12 << 2 | 3, 12: 0xAB}, ["0:0:ab,a"]) == ([], [b"a"], [])


HOSTCALLS = """
typedef long Pair __attribute__((ext_vector_type(2)));
DEVICE Pair __ockl_hostcall_preview(unsigned, u64, u64, u64, u64, u64, u64, u64, u64);
KERNEL k(int service, int descriptor, int rounds) {
    for (int round = 0; round < rounds; round++)
        __ockl_hostcall_preview(service, descriptor, 0, 0, 0, 0, 0, 0, 0);
}
KERNEL endless_string() {
    u64 descriptor = 1 | 7 << 5;
    while (true)
        descriptor = __ockl_hostcall_preview(2, descriptor, 1, 1, 1, 1, 1, 1, 1).x;
}
KERNEL ring() {
    u64 *buffer = ((u64 **)__builtin_amdgcn_implicitarg_ptr())[10];
    u64 *headers = (u64 *)buffer[0];
    headers[3] = buffer[4] = 1;  // the second packet is ready, and is its own next
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "");
    __builtin_amdgcn_s_sendmsg(1, 0);
}
"""


@pytest.mark.parametrize(
    ("name", "args", "rule", "words"),
    [
        ("k", (9, 0, 1), "bad-host-request", "service 9"),
        ("k", (1, 0, 1), "not-emulated", "call a host function"),
        ("k", (2, 5 << 8, 1), "bad-host-request", "message 5, which is not open"),
        ("k", (2, 1, 100), "bad-host-request", "4,096 have not ended"),
        ("k", (2, 3 | 1 << 5, 1), "bad-host-request", "format has no end"),
        ("endless_string", (), "output-limit", "pass the limit of 10,000 bytes"),
        ("ring", (), "bad-host-request", "a loop"),
    ],
)
def test_a_bad_hostcall(name, args, rule, words, monkeypatch):
    monkeypatch.setattr(limits, "PRINTF_BYTES", 10_000)
    (finding,) = launch(gcnasm.open_device("emu").load(build(HOSTCALLS))[name], 1, 64, *args).findings
    assert finding.rule == rule
    assert words in finding.message

"""What is said of a fault, a refusal or a host's mistake, and the exit status that goes with it."""

import re
import subprocess

import pytest

from gcnasm.rules.registry import Stage, all_rules
from tests.hipserver.building import PROGRAMS, link, needs_x86_linux, place, run
from tests.rules.test_examples import example_of
from tests.support import gcnasm_command, program, write

pytestmark = needs_x86_linux

AXPY = "void blas::axpy<float>(float, float const*, float*, int)"
HOST_RULES = [rule for rule in all_rules().values() if rule.stage is Stage.HOST]


def rules_in(text):
    return re.findall(r"^(?:error|warning)\[(.*?)\]", text, re.M)


def has_in_order(text, *parts):
    return re.search(".*".join(map(re.escape, parts)), text, re.S)


def test_a_fault_names_the_line_the_kernel_the_launch_and_the_allocation(built):
    result = run(built, "kernels overrun")
    assert (result.returncode, result.stdout) == (1, "hipSuccess hipErrorIllegalAddress hipSuccess\n")
    assert has_in_order(
        result.stderr,
        "error[bad-access]",
        "at offset 3,996 in the nearest buffer, allocation 2 (3,996 bytes)",
        place("kernels.hip", "axpy"),
        AXPY,
        place("kernels.hip", "overrun"),
        "argument 3 is allocation 2 (3,996 bytes)",
        place("kernels.hip", "allocation"),
        "of 1 launch, 1 faulted",
    ), result.stderr


def test_the_programs_own_failure_is_the_exit_status(built):
    assert run(built, "kernels overrun 7").returncode == 7


def test_padding_lets_an_overrun_pass(built):
    result = run(built, "kernels overrun", "--pad", "4")
    assert (result.returncode, rules_in(result.stderr)) == (0, [])


@pytest.mark.parametrize(
    ("scenario", "parts"),
    [
        ("host_pointer", ["the kernel was given a host pointer", "argument 2 is a host pointer"]),
        (
            "freed",
            ["allocation 1 (4,000 bytes), which has been freed", "hipFree freed it", place("kernels.hip", "freed")],
        ),
    ],
)
def test_a_bad_pointer_is_called_what_it_is(built, scenario, parts):
    result = run(built, f"kernels {scenario}")
    assert (result.returncode, rules_in(result.stderr)) == (1, ["bad-access"])
    assert has_in_order(result.stderr, *parts), result.stderr


def test_a_trap_is_reported_at_its_line(built):
    result = run(built, "kernels trapped")
    assert (result.returncode, result.stdout) == (1, "hipSuccess hipErrorLaunchFailure hipSuccess\n")
    assert has_in_order(result.stderr, "error[trap]", place("kernels.hip", "trap"))


def test_a_failed_check_is_told_once_and_the_program_goes_on(built):
    result = run(built, "kernels reversed without_barrier", "--check")
    assert (result.returncode, result.stdout) == (1, "")
    assert sorted(rules_in(result.stderr)) == ["lds-race", "lds-race", "undefined-lds"]
    assert has_in_order(result.stderr, "reverse(int*, bool)", "of 5 launches, 5 failed a check")


def test_a_launch_is_stopped_by_the_timeout(built):
    result = run(built, "kernels forever", "--timeout", "0.2")
    assert (result.returncode, rules_in(result.stderr)) == (1, ["timeout"])
    assert "hipErrorLaunchTimeOut" in result.stdout


def test_refused_launches_give_hips_statuses(built):
    result = run(built, "kernels refused", "--all")
    statuses = ["hipErrorLaunchFailure", "hipErrorInvalidValue", "hipErrorInvalidConfiguration", "hipErrorInvalidValue"]
    assert (result.returncode, result.stdout.split(), rules_in(result.stderr)) == (0, statuses, ["refused-launch"] * 4)
    assert has_in_order(result.stderr, "mark_row(int*)", place("kernels.hip", "refused"), "4,294,967,296 work-items")


def test_code_for_another_target_is_refused_with_the_cure(built):
    result = run(built, "kernels axpy", "--target", "gfx906")
    assert result.returncode == 99
    assert has_in_order(result.stderr, "error[failed-load]", "kernels: it has code for", "gfx803", "--target gfx803")


def test_a_variable_has_bounds_of_its_own(built):
    result = run(built, "kernels past_variable")
    assert (result.returncode, rules_in(result.stderr)) == (0, ["bad-copy", "bad-copy", "invalid-call"])
    assert has_in_order(result.stderr, "weights (16 bytes)", "the variable total (4 bytes)")


def test_each_failed_load_names_its_file(built, tmp_path):
    (tmp_path / "empty.co").touch()
    (tmp_path / "cut.co").write_bytes((built / "kernel.co").read_bytes()[:700])
    (tmp_path / "kernel.co").write_bytes((built / "kernel.co").read_bytes())
    files = f"kernal.co empty.co cut.co {PROGRAMS / 'fill.s'} kernel.co ."
    script = f"cd {tmp_path} && {built}/harness6 load_files {files}"
    result = gcnasm_command("exec", "--all", "--target", "gfx906", "--", "sh", "-c", script)
    statuses = "FileNotFound InvalidValue InvalidImage InvalidImage NoBinaryForGpu FileNotFound"
    assert result.stdout.replace("hipError", "").split() == statuses.split()
    assert rules_in(result.stderr) == ["failed-load"] * 6
    assert has_in_order(result.stderr, "cannot open kernal.co", f"runs in {tmp_path}", "did you mean", "kernel.co")
    assert all(name in result.stderr for name in files.split())


def test_a_probe_for_a_file_that_is_then_found_is_not_reported(built):
    result = run(built, "harness6 load_files kernel-xnack-.co kernel.co")
    assert (result.stdout.split(), rules_in(result.stderr)) == (["hipErrorFileNotFound", "hipSuccess"], [])
    assert "gfx900, which the program has code for, though it has been told of gfx906" in result.stderr


def test_a_missing_kernel_is_named(built):
    result = run(built, "harness6 find_kernel fil")
    assert result.stdout == "hipErrorNotFound\n"
    assert "finds no kernel 'fil' in kernel.co, which has fill" in result.stderr


def test_argument_buffers_are_shown_beside_the_kernels_layout(built):
    script = "for scenario in short_buffer long_buffer values_for_pointers; do ./harness6 $scenario; done"
    result = gcnasm_command("exec", "--", "sh", "-c", script, cwd=built)
    assert (result.stdout, rules_in(result.stderr)) == ("hipErrorInvalidValue\n", ["argument-layout"] * 3)
    assert has_in_order(
        re.sub(" +", " ", result.stderr),
        "error[argument-layout]: hipModuleLaunchKernel gives fill a buffer of 8 bytes, and the kernel takes 12",
        "0 argument 1 (x)",
        "8 bytes allocation 1 (1,024 bytes)\n 8 argument 2 (n)",
        "4 bytes nothing",
        "warning[argument-layout]",
        "16 nothing 2.5",
        "write &x",
    ), result.stderr


def test_a_double_free_names_all_three_places(built):
    result = run(built, "harness6 double_free")
    assert (result.returncode, result.stdout) == (0, "hipErrorInvalidValue\n" * 2)
    places = [place("harness.cpp", mark) for mark in ("second free", "allocation", "first free")]
    assert has_in_order(result.stderr, "double free", *places, "the program's own memory"), result.stderr


def test_a_mistake_in_a_loop_is_told_once(built):
    result = run(built, "harness6 repeated_mistake")
    assert (result.returncode, rules_in(result.stderr)) == (0, ["bad-copy", "unsupported-call"])
    assert "writes 1,024 bytes at offset 1 in allocation 1 (1,024 bytes), which is 1 byte past its end" in result.stderr


def test_each_example_in_the_manual_is_reported_by_its_rule_and_its_cure_by_none(built, tmp_path):
    source = """#include "hip.h"
        hipModule_t module; hipFunction_t kernel; hipStream_t stream; void *buffer; char host[4096];
        int n = 64; void *parameters[] = {&buffer, &n};
        static void set_up(const char *name) {
          OK(hipModuleLoad(&module, "kernel.co") || hipModuleGetFunction(&kernel, module, "fill"));
          OK(hipMalloc(&buffer, 1024) || hipStreamCreate(&stream));
          fprintf(stderr, "== %s\\n", name);
        }
    """
    expected = {}
    for number, rule in enumerate(HOST_RULES):
        example = example_of(rule)
        for name, body, rules in (
            (f"wrong{number}", example.wrong, [rule.name]),
            (f"right{number}", example.right, []),
        ):
            source += f'SCENARIO({name}) {{ set_up("{name}"); {body} hipDeviceSynchronize(); }}\n'
            expected[name] = rules
    command = [program("clang-22"), "-fPIC", f"-I{PROGRAMS}", "-c", write(tmp_path, source, "examples.cpp")]
    subprocess.run([*command, "-o", tmp_path / "examples.o"], check=True)
    examples = link(tmp_path / "examples.o", tmp_path / "examples")

    script = "; ".join(f"{examples} {name}" for name in expected)
    _, *sections = gcnasm_command("exec", "--", "sh", "-c", script, cwd=built).stderr.split("== ")
    found = {section.split()[0]: rules_in(section) for section in sections}
    # A misplaced pointer then faults.
    assert {name: [rule for rule in rules if rule != "bad-access"] for name, rules in found.items()} == expected
    assert not any(rules for name, rules in found.items() if name.startswith("right"))

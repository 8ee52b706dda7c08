"""The ids of the mistakes that `gcnasm exec` finds in a program's own calls to HIP, and the page of each in the manual.

The examples are C, and the manual says what their names stand for. registry.py says how a page is laid out.
"""

ARGUMENT_LAYOUT = "argument-layout"
BAD_COPY = "bad-copy"
BAD_FREE = "bad-free"
FAILED_LOAD = "failed-load"
INVALID_CALL = "invalid-call"
OUT_OF_MEMORY = "out-of-memory"
REFUSED_LAUNCH = "refused-launch"
UNSUPPORTED_CALL = "unsupported-call"
USE_AFTER_FREE = "use-after-free"

MISTAKES = {
    ARGUMENT_LAYOUT: """\
An argument buffer disagrees with the layout in the kernel's metadata.

HIP takes each argument from the offset that the metadata gives, and never looks at the buffer's size. So the kernel runs
on wrong values, as it does here. gcnasm reports a buffer that is too short, one that holds more than the kernel takes, and
one that has a device pointer in the wrong place. The report sets the two layouts side by side.

For example:

    struct { int n; void *x; } arguments = {64, buffer};
    launch(kernel, &arguments, sizeof arguments);

Write instead:

    struct { void *x; int n; } arguments = {buffer, 64};
    launch(kernel, &arguments, sizeof arguments);""",
    BAD_COPY: """\
A copy or a fill goes past the end of an allocation, or uses memory that is not there.

HIP returns an error and copies nothing, so a program that ignores the status goes on with old data. The usual cause is a
size in the wrong unit.

For example:

    hipMemcpy(buffer, host, 1024 * sizeof(float), hipMemcpyHostToDevice);

Write instead:

    hipMemcpy(buffer, host, 256 * sizeof(float), hipMemcpyHostToDevice);""",
    BAD_FREE: """\
Memory is freed twice, or the pointer is not one that HIP gave.

On a GPU the address may belong to a newer allocation by then, which the second call frees without an error.

For example:

    hipFree(buffer);
    hipFree(buffer);

Write instead:

    hipFree(buffer);""",
    FAILED_LOAD: """\
A code object cannot be loaded, or lacks the kernel or the variable that is asked for.

The file may be missing, damaged or built for another target. A relative path starts from the folder in which the program
runs. Libraries try several files or modules in turn, so nothing is said if one of the next tries finds the same thing.

For example:

    hipModuleLoad(&module, "kernel.o");

Write instead:

    hipModuleLoad(&module, "kernel.co");""",
    INVALID_CALL: """\
HIP refuses a call, for a reason that has no rule of its own.

The usual causes are a null pointer, a device that does not exist, and a handle that was never made or has been destroyed.

For example:

    hipStreamDestroy(stream);
    hipStreamSynchronize(stream);

Write instead:

    hipStreamSynchronize(stream);
    hipStreamDestroy(stream);""",
    OUT_OF_MEMORY: """\
An allocation is larger than the device's free memory.

The emulated device has half as much memory as the computer. It is a warning, since some programs go on with less.

For example, where a negative int becomes a huge size:

    int count = -1;
    hipMalloc(&buffer, count);

Write instead:

    size_t count = 1000;
    hipMalloc(&buffer, count);""",
    REFUSED_LAUNCH: """\
A launch passes a limit of the device or of the kernel, and does not run.

A `<<<>>>` returns nothing, so the program learns of this only if it calls `hipGetLastError`.

For example:

    hipModuleLaunchKernel(kernel, 1, 1, 1, 2048, 1, 1, 0, 0, parameters, 0);

Write instead:

    hipModuleLaunchKernel(kernel, 32, 1, 1, 64, 1, 1, 0, 0, parameters, 0);""",
    UNSUPPORTED_CALL: """\
The program calls a HIP function that gcnasm lacks.

The program may well be right. The call returns `hipErrorNotSupported`, and each such function is named once. The manual's
page on HIP programs says what is left out.

For example:

    hipStreamBeginCapture(stream, 0);
    hipMemsetAsync(buffer, 0, 1024, stream);

Write instead:

    hipMemsetAsync(buffer, 0, 1024, stream);""",
    USE_AFTER_FREE: """\
A copy or a fill uses an allocation that has been freed.

On a GPU the address may belong to a newer allocation by then, whose data is silently read or overwritten. A kernel that
uses freed memory gives a `bad-access` that says so.

For example:

    hipFree(buffer);
    hipMemcpy(host, buffer, 1024, hipMemcpyDeviceToHost);

Write instead:

    hipMemcpy(host, buffer, 1024, hipMemcpyDeviceToHost);
    hipFree(buffer);""",
}

"""The limits that keep bad input from taking all the time or memory there is.

docs/limits.md is made from this file: each comment is the label of a row.
"""

SOURCE_BYTES = 64 << 20  # size of a source file
SOURCE_LINES = 2_000_000  # lines in a source file
INCLUDE_DEPTH = 64  # depth of nested includes
MACRO_DEPTH = 256  # depth of nested macro calls and loops
ARGUMENT_BYTES = 64 << 10  # length of one macro call's arguments
EXPRESSION_DEPTH = 100  # depth of an expression, or of a chain of symbols that are defined by later ones
EXPRESSION_BYTES = 64 << 10  # length of an expression
LOOP_ITERATIONS = 1_000_000  # iterations of one `.rept` or `.irp`
EXPANDED_LINES = 2_000_000  # lines that macros, loops and includes supply, counting those that a condition skips
STATEMENTS = 1_000_000  # statements after expansion
EXPANDED_BYTES = 256 << 20  # size of the text after expansion
SECTION_BYTES = 128 << 20  # size of a built file, with what `.fill`, `.space`, `.org` and `.incbin` put there
YAML_BYTES = 8 << 20  # size of a source's metadata
YAML_DEPTH = 32  # depth of nesting in a source's metadata
ERRORS = 5_000  # errors in one source
TOOL_SECONDS = 3  # seconds of processor time for one run of clang or lld on a small input
ASSEMBLER_SECONDS = 300  # seconds of wall-clock time for one run of clang or lld
SYMBOL_BYTES = 64 << 10  # length of a name in a code object
MANGLED_BYTES = 16 << 10  # length of a name that is demangled; a longer one is shown as it is
INLINING_BYTES = 4 << 20  # size of a unit of debug information in which a fault's inlined calls are looked for
BUNDLE_ENTRIES = 10_000  # entries in one bundle
COMPRESSED_BUNDLE_BYTES = 32 << 30  # unpacked size of all the compressed bundles in a file
UNPACKED_BYTES = 1 << 30  # size of the code objects that are unpacked at one time, such as those for one target
IMAGE_BYTES = 1 << 30  # size of a code object when it is loaded
INSTRUMENTED_INSTRUCTIONS = 1_048_576  # instructions that one kernel can reach under checks, a trace or a profile
ESTIMATED_STEPS = (
    1 << 26
)  # instructions that one workgroup can issue in an estimate, and cache lines that it can ask for
ESTIMATED_POLLS = 1 << 18  # rounds in a row that a wave can wait for another in an estimate
DEBUG_SAVED_BYTES = 4 << 30  # size of the writable buffers that the debugger copies to skip ahead; with more it cannot
DEBUG_COMMAND_BYTES = 4096  # length of one of its commands, places or conditions
DEBUG_SHOWN_VALUES = 1 << 16  # values that one of its `x` commands prints
EDITOR_INDEXED_BYTES = (
    8 << 20
)  # size of a file in which the language server knows names; a larger one has only findings
EDITOR_FINDINGS = 1_000  # findings that it shows in one file
CUDA_INSTRUCTIONS = 100_000  # instructions that one kernel can reach on a CUDA GPU
CUDA_SCRATCH_BYTES = 2 << 30  # size of the scratch of a launch there; with more, fewer workgroups run at once
KERNARG_BYTES = 1 << 20  # size of a kernel's arguments
OUTPUT_BYTES = 64 << 20  # size of the text that one launch prints on the emulator
PRINTF_BYTES = 1 << 20  # size of the format and arguments of one HIP printf
OPEN_PRINTFS = 4096  # HIP printfs that a workgroup has begun and not ended
PRINTF_BUFFER_BYTES = 4 << 20  # size of the records that OpenCL's printf or HIP's buffered one keep, as on a GPU
HEAP_BYTES = 2 << 30  # size of what device-side malloc holds, with each block rounded up to a power of two
HEAP_BLOCKS = 16_384  # its blocks of more than 3 KB, and its 2 MB slabs of smaller ones
COMMAND_LINE_ARRAY_BYTES = (
    2 << 30
)  # total size of the arrays in one `gcnasm run`, apart from `zeros`; and of one that it saves or expects
COMMAND_LINE_ZEROS_BYTES = 64 << 30  # total size of its `zeros` arrays, which take memory only where they are touched
CACHE_BYTES = 512 << 20  # size of the emulator's cache of compiled code
HIP_REGISTRATIONS = 10_000_000  # kernels and variables that a program registers under `gcnasm exec`
HIP_HANDLES = 1_000_000  # its live streams, or events, modules, functions or pools
HIP_FREED_ALLOCATIONS = 100_000  # its freed allocations that are remembered, to name a use after free
HIP_SHARED_ALLOCATIONS = 2_000  # its live pinned or managed allocations whose ends are checked; later ones are packed
HIP_PAD_BYTES = 1 << 30  # size of `--pad`
HIP_COMPUTE_UNITS = 65_536  # compute units of its device

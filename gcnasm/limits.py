"""The limits that keep bad input from taking all the time or memory there is. docs/limits.md is made from this file."""

SOURCE_BYTES = 64 << 20  # a source file
SOURCE_LINES = 2_000_000  # lines in a source file
INCLUDE_DEPTH = 64  # nested includes
MACRO_DEPTH = 256  # nested macro calls and loops
ARGUMENT_BYTES = 64 << 10  # the arguments of a macro call
EXPRESSION_DEPTH = 100  # nesting in an expression, or in symbols that are defined by later ones
EXPRESSION_BYTES = 64 << 10  # an expression
LOOP_ITERATIONS = 1_000_000  # rounds of one `.rept` or `.irp`
EXPANDED_LINES = 2_000_000  # lines that macros, loops and includes supply, skipped ones included
STATEMENTS = 1_000_000  # statements after expansion
EXPANDED_BYTES = 256 << 20  # text after expansion
SECTION_BYTES = 128 << 20  # a built file, with all that `.fill`, `.space`, `.org` and `.incbin` put there
YAML_BYTES = 8 << 20  # the metadata of a source
YAML_DEPTH = 32  # nesting in metadata, which may have no aliases
ERRORS = 5_000  # errors in one source
TOOL_SECONDS = 3  # seconds of processor time for clang or lld, and one more for each 200 KB read or 10 MB filled
ASSEMBLER_SECONDS = 300  # seconds by the clock for the same, if that is more
SYMBOL_BYTES = 64 << 10  # a name in a code object
BUNDLE_ENTRIES = 10_000  # entries in one bundle
COMPRESSED_BUNDLE_BYTES = 32 << 30  # the compressed bundles of a file, unpacked
UNPACKED_BYTES = 1 << 30  # the code objects that are taken from those at once, such as one target's
IMAGE_BYTES = 1 << 30  # a code object, loaded
INSTRUMENTED_INSTRUCTIONS = 1_048_576  # instructions that one kernel can reach under checks, a trace or a profile
KERNARG_BYTES = 1 << 20  # a kernel's arguments
COMMAND_LINE_ARRAY_BYTES = 2 << 30  # the arrays of one `gcnasm run`, together
CACHE_BYTES = 512 << 20  # the emulator's cache; nothing is refused, and what was used least recently is deleted

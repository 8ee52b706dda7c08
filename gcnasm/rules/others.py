"""The findings that come from the front end and the assembler, and so have no module here."""

OTHER_RULES = {
    "unsupported-instruction": "The target lacks this instruction in this form. `--fix` respells it if only the name differs.",
    "unsupported-operand": "The instruction cannot take this operand on the target.",
    "unsupported-modifier": "The instruction has no such modifier on the target.",
    "unknown-instruction": "No target has this mnemonic, and no macro has the name.",
    "constant-bus": "A vector instruction reads more SGPRs and literals than the target allows.",
    "register-alignment": "A run of registers does not start where the target needs it to.",
    "register-range": "The target has no such register.",
    "offset-range": "An `offset:` does not fit its field. For buffer instructions clang drops the upper bits in silence.",
    "undefined-symbol": "A symbol has no value.",
    "size-dependent": "A condition or count depends on an address, which is not known until the code is encoded.",
    "missing-include": "A file that the source names cannot be found or read.",
    "syntax": "The macro language is used wrongly.",
    "error-directive": "The source stopped itself, with `.error`, `.err` or `.abort`.",
    "warning-directive": "The source says something with `.warning`.",
    "altmacro-bare-name": "Under `.altmacro`, clang 22 would replace a bare word that clang 14 and gcnasm leave alone.",
    "limit": "The source is past one of gcnasm's limits.",
    "assembler": "clang objects, in its own words.",
    "linker": "lld objects, in its own words.",
    "code-object": "The result cannot be read as a code object.",
}  # fmt: skip

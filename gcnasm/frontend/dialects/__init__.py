"""Sources that clang 22 does not take as they are: older and newer spellings, code object v2, and other languages."""

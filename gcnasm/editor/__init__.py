"""The language server behind `gcnasm lsp`.

- server.py answers the protocol's requests, and workspace.py keeps the open files and the work on them.
- checking.py lints a file in two stages, and mending.py keeps a half-typed line from hiding the findings of others.
- findings.py puts findings and their fixes in the protocol's terms, with the positions of positions.py.
- tokens.py splits a file as it is written, and index.py finds its definitions. Neither expands it, so both work in a file
  that does not build, and in branches and macros that are not used.
- navigation.py, hover.py, completion.py and colours.py answer from those, and from the expanded program.
"""

from gcnasm.editor.server import serve

__all__ = ["serve"]

"""The translator: hot blocks as machine code, from the same handlers as the interpreter.

- tiering: finds the hot blocks, and puts their code in place
- pieces: cuts a block wherever taking its lanes a few at a time would show
- sampling: watches what the pieces' masks and addresses look like in practice
- liveness: says which results nothing will read
- affine: a form of integer that is computed once for many lanes, under guards
- addresses: does a piece's address work in that form
- accesses: turns loads and stores with such addresses into plain moves
- unrolling: takes several rounds of a short loop at once
- functions: joins all that into a function
"""

from gcnasm.emulator.backends.cpu.translator.tiering import Tiering

__all__ = ["Tiering"]

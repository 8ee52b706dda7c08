"""The translator: hot blocks as machine code, from the same handlers as the interpreter.

tiering     finds the hot blocks, and puts their code in place
pieces      cuts a block wherever taking its lanes a few at a time would show
sampling    watches what the pieces' masks and addresses look like in practice
liveness    says which results nothing will read
affine      works out an address once for a chunk of lanes, under guards
accesses    turns loads and stores with such addresses into plain moves
functions   joins all that into a function
"""

from gcnasm.emulator.translator.tiering import Tiering

__all__ = ["Tiering"]

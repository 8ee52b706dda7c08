"""What `gcnasm isa` shows of a matrix instruction: its cycles, and which lane and register holds each element."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from gcnasm.cli.output import say, show_table
from gcnasm.isa import Form, Isa
from gcnasm.isa.matrix import cycles
from gcnasm.isa.matrix_layouts import ELEMENT_BITS, Input, MatrixLayout, Scheme, layout_of

_CHOSEN_FORMATS = {"fp8": "fp8 or bf8", "fp6": "fp6 or bf6", "fp4": "fp4"}  # of an f8f6f4 instruction


class MatrixFacts(NamedTuple):
    """All that is shown. Targets that agree in it are shown together."""

    layout: MatrixLayout
    cycles: int
    cycles_with_8_bit_floats: int | None  # if its modifiers choose the formats


def facts_of(form: Form, isa: Isa) -> MatrixFacts | None:
    operation = form.operation
    if operation.matrix is None:
        return None
    slower = cycles(operation, isa.features, chooses_8_bit_floats=True) if form.chooses_matrix_formats else None
    return MatrixFacts(
        layout_of(operation.matrix, isa.features, isa.wave_size), cycles(operation, isa.features), slower
    )


def show(facts: MatrixFacts, targets: str) -> None:
    layout = facts.layout
    shape = layout.shape
    duration = f"{facts.cycles} cycles"
    if facts.cycles_with_8_bit_floats:
        duration += f", or {facts.cycles_with_8_bit_floats} if A or B has 8 bits"
    say(f"\nOn {targets}, in a wave of {layout.lanes} lanes, it takes {duration}.")
    blocks = f" There are {shape.blocks} blocks of each, and A1 is block 1 of A." if shape.blocks > 1 else ""
    say(f"A is {shape.m}x{shape.k}, B is {shape.k}x{shape.n}, and C and D are {shape.m}x{shape.n}.{blocks}")
    say(f"Below, l is the lane's number modulo {shape.m}. A register's elements are listed from its lowest bit.")
    for title, operand, operand_layout in _inputs(facts):
        _show_input(title, operand, operand_layout)
    _show_result(layout)


def _inputs(facts: MatrixFacts) -> Iterator[tuple[str, Input, MatrixLayout]]:
    """Each table of an input: its title, and what it is of."""
    layout = facts.layout
    shape = layout.shape
    if not facts.cycles_with_8_bit_floats:
        yield f"A ({shape.a})", "a", layout
        yield f"B ({shape.b})", "b", layout
        return
    for name, words in _CHOSEN_FORMATS.items():
        chosen = MatrixLayout(shape._replace(a=name, b=name))
        yield f"A, where cbsz says {words}", "a", chosen
        yield f"B, where blgp says {words}", "b", chosen


def _show_input(title: str, operand: Input, layout: MatrixLayout) -> None:
    def cell(items: range, lane: int) -> str:
        elements = [layout.input_element(operand, item, lane) for item in items]
        name = _matrix_name(operand.upper(), elements[0].block, layout)
        ks = _as_runs([element.k for element in elements])
        return f"{name}[l][{ks}]" if operand == "a" else f"{name}[{ks}][l]"

    count = layout.inputs_per_lane(operand)
    _show_registers(title, count, layout.item_bits(operand), layout.lanes_with(operand), layout.shape.m, cell)
    if operand == "a" and layout.shape.is_sparse:
        say(
            "Two of each four are stored. The same lane of the index VGPR has 2 bits for each stored element, which say "
            f"which of the four it is. {_index_sets(layout)}"
        )


def _index_sets(layout: MatrixLayout) -> str:
    bits = layout.inputs_per_lane("a")
    modifier = "abid" if layout.scheme is Scheme.MFMA else "index_key"
    return "They fill it." if bits == 32 else f"They take {bits} bits, and {modifier} says which {bits}."


def _show_result(layout: MatrixLayout) -> None:
    def cell(items: range, lane: int) -> str:
        elements = [layout.result_element(item, lane) for item in items]
        return f"{_matrix_name('D', elements[0].block, layout)}[{_as_runs([element.row for element in elements])}][l]"

    title = f"C and D ({layout.shape.result})"
    _show_registers(title, layout.results_per_lane, layout.result_bits, range(layout.lanes), layout.shape.m, cell)
    if layout.result_bits > ELEMENT_BITS[layout.shape.result]:
        say("Each is in the low half of its register, or with op_sel:[0,0,1] in the high half.")


def _show_registers(
    title: str, count: int, item_bits: int, lanes: range, group_size: int, cell: Callable[[range, int], str]
) -> None:
    """A table of groups of lanes against registers. Whichever there are more of go down the page."""
    bits_together = math.lcm(item_bits, 32)  # several registers, where elements lie across their bounds
    items_together = bits_together // item_bits
    dwords = bits_together // 32
    runs = [range(first, min(first + items_together, count)) for first in range(0, count, items_together)]
    registers = [f"register {_as_runs(range(index * dwords, (index + 1) * dwords))}" for index in range(len(runs))]
    first_lanes = lanes[::group_size]
    table = [["", *(f"lanes {first}-{first + group_size - 1}" for first in first_lanes)]]
    table += [[name, *(cell(run, first) for first in first_lanes)] for name, run in zip(registers, runs, strict=True)]
    if len(first_lanes) > max(len(runs), 4):
        table = [list(column) for column in zip(*table, strict=True)]
    say("")
    show_table(table[0], table[1:], title=title)


def _matrix_name(letter: str, block: int, layout: MatrixLayout) -> str:
    return f"{letter}{block}" if layout.shape.blocks > 1 else letter


def _as_runs(numbers: Sequence[int]) -> str:
    """As in 0-3,8-11."""
    texts = []
    for _, members in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in members]
        texts.append(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]))
    return ",".join(texts)

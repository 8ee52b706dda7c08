"""What the tables say that instructions do, against LLVM's own flags and against the operands."""

import csv

import pytest

from gcnasm.files import ISA_TABLES
from gcnasm.isa import Event, Flow, Role, Trait, Unit, all_targets, isa_of, parse_target
from gcnasm.isa.operations import operation_named, operation_names
from tools.generate.tables import operations


def forms_of(name):
    table = isa_of(parse_target(name)).table
    return [form for mnemonic in sorted(table.mnemonics - table.aliases.keys()) for form in table.forms(mnemonic)]


def test_the_tables_are_what_the_generator_makes():
    assert [path.name for path, text in operations.tables().items() if path.read_text() != text] == []


def test_every_trait_is_some_operation_s():
    assert {trait for name in operation_names() for trait in operation_named(name).traits} == set(Trait)


@pytest.mark.parametrize("name", ["gfx803", "gfx906", "gfx90a", "gfx950", "gfx1030", "gfx1151", "gfx1201"])
def test_the_facts_agree_with_llvm_s_flags(name):
    family = parse_target(name).family
    with (ISA_TABLES / "instructions" / f"{family}.tsv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if {"*", name} & set(row["targets"].split())]
    rows = [row for row in rows if row["wave"] != "64"]
    assert len(rows) == len(forms_of(name))
    for row in rows:
        operation = operation_named(row["mnemonic"] if row["operation"] == "-" else row["operation"])
        flags = row["flags"].split()
        if "vh" not in row["operands"] and row["suffix"] != "e64_dpp":  # LLVM leaves the flag off these encodings
            assert operation.has(Trait.TRANSCENDENTAL) == ("trans" in flags), operation
        assert operation.has(Trait.DOT) or "dot" not in flags, operation
        assert operation.unit is not Unit.MATRIX or "matrix" in flags or "wmma" in operation.name, operation
        if operation.memory and not operation.has(Trait.GRAPHICS):
            assert "load" in flags or not operation.memory.reads, operation
            assert "store" in flags or not operation.memory.writes, operation


@pytest.mark.parametrize("name", ["gfx803", "gfx906", "gfx90a", "gfx950", "gfx1030", "gfx1151", "gfx1201"])
def test_the_facts_agree_with_the_operands(name):
    for form in forms_of(name):
        operation, access = form.operation, form.operation.memory
        has_label = any(slot.type == "label" for slot in form.slots)
        assert has_label == (operation.flow in (Flow.BRANCH, Flow.CONDITIONAL, Flow.CALL, Flow.FORK)), form.name
        results = [slot for slot in form.slots if "w" in slot.access]
        if access and access.size and not access.atomic and results and "tfe" not in form.modifiers:
            addresses = 2 if access.pair_stride else 1
            assert results[0].dwords == addresses * max(access.size // 4, 1), form.name
        assert all(slot.dwords == form.wave_size // 32 for slot in form.slots if slot.role is Role.LANE_MASK), form.name


@pytest.mark.parametrize(
    ("name", "mnemonic", "operation"),
    [
        ("gfx803", "v_add_u32", "v_add_co_u32"),
        ("gfx906", "v_add_u32", "v_add_u32"),
        ("gfx1030", "v_add_nc_u32", "v_add_u32"),
        ("gfx1030", "v_add_co_ci_u32", "v_addc_co_u32"),
        ("gfx1100", "ds_load_2addr_b32", "ds_read2_b32"),
        ("gfx1201", "s_sub_co_u32", "s_sub_u32"),
        ("gfx908", "v_mfma_f32_32x32x4bf16", "v_mfma_f32_32x32x4bf16"),
        ("gfx942", "v_mfma_f32_32x32x4_2b_bf16", "v_mfma_f32_32x32x4bf16_1k"),
    ],
)
def test_one_operation_has_one_name_under_every_spelling(name, mnemonic, operation):
    assert {form.operation.name for form in isa_of(parse_target(name)).table.forms(mnemonic)} == {operation}


@pytest.mark.parametrize("name", all_targets())
def test_every_event_has_a_counter(name):
    isa = isa_of(parse_target(name))
    events = {form.operation.event for form in forms_of(name)} - {None}
    assert events >= {Event.VMEM_LOAD, Event.LDS, Event.SMEM}
    for event in events:
        assert isa.write_wait({isa.counter_of(event): 0})

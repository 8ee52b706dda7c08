"""A source that fits the limits is never refused, however much it looks like a runaway."""

from itertools import pairwise

import pytest
from hypothesis import given

import gcnasm
from gcnasm import limits
from gcnasm.frontend import Options, Source, expand
from gcnasm.frontend.expressions import try_evaluate
from gcnasm.frontend.macros import expand_lines
from gcnasm.frontend.source import body_of
from gcnasm.isa import parse_target
from tests.frontend.strategies import macro_sources, seeded
from tests.support import CASES, clang_object, section, write

TARGET = parse_target("gfx906")
HEAVY = ".rept 30000\ns_nop 0\n.endr\n"
LOOK_ALIKES = {
    "a guarded table": (CASES / "other" / "guarded_table.s").read_text(),
    "a heavy first round": f"i = 0\n.rept 1000\n.if i == 0\n{HEAVY}.endif\ns_nop 1\ni = i + 1\n.endr\n",
    "a count that shrinks": "n = 30000\n.rept 1000\n.rept n\ns_nop 0\n.endr\nn = 1\n.endr\n",
    "a heavy last level": f".macro m n\n.if \\n\nm (\\n-1)\n.else\n{HEAVY}.endif\n.endm\nm 15\n",
    "a loop that is left early": (
        "i = 0\n.rept 900000\ns_nop 0\ni = i + 1\n.if i == 30000\n.exitm\n.endif\n.endr\ns_endpgm\n"
    ),
    "a macro that empties itself": (
        f".macro once\n{HEAVY}.purgem once\n.macro once\n.endm\n.endm\n.rept 1000\nonce\n.endr\n"
    ),
}


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_what_only_looks_like_a_runaway_has_clang_s_bytes(name, tmp_path):
    path = write(tmp_path, LOOK_ALIKES[name])
    built = gcnasm.assemble(path, target="gfx906").data
    expected = clang_object(path, "gfx906")
    assert section(expected)
    for part in (".text", ".rodata"):
        assert section(built, part) == section(expected, part)


@pytest.mark.parametrize(
    ("line", "argument"),
    [(".end", ""), ("\\a", ".end"), (".\\a", "end"), ("a", ".end"), ("x \\a", '": .end"'), ("x\\@: .end", "")],
)
def test_a_source_may_end_inside_a_loop_that_would_pass_the_limit(line, argument):
    text = f".altmacro\n.macro m a\n.rept 1000\n{HEAVY}{line}\n.endr\n.endm\nm {argument}\n"
    program = expand(Source("k.s", text), TARGET, Options())
    assert program.complete and sum(statement.text == "s_nop 0" for statement in program.statements) == 30000


def test_skipped_lines_are_not_statements(monkeypatch):
    monkeypatch.setattr(limits, "STATEMENTS", 100)
    assert expand(Source("k.s", ".if 0\n" + "s_nop 0\n" * 200 + ".endif\ns_endpgm\n"), TARGET, Options()).complete


def test_a_long_argument_that_is_seldom_used_is_no_excess():
    text = ".macro m a, b\n.byte 0" + ", \\a" * 5000 + f'\n.ascii "\\b"\n.endm\nm 1, {"x" * 60_000}\n'
    assert expand(Source("k.s", text), TARGET, Options()).complete


def test_a_proved_runaway_is_not_run():
    expansion = expanded("N = 1000\n" + ".rept N\n" * 3 + "i = \\+\n" + ".endr\n" * 3)
    assert [found.rule for found in expansion.findings] == ["limit"]
    assert len(expansion.statements) < 30_000


@pytest.mark.parametrize("grown", ["(\\n - 1)", "\\n-1", "\\n+10", "(3*\\n+N)", "-(\\n)", "max(\\n, 7)", "\\n-2*3"])
def test_an_argument_that_grows_has_the_value_of_its_whole_text(grown):
    body = f"x = \\n\n.long x, N\n.if \\k\nN = N + (\\k & 1)\nm {grown}, %(\\k - 1)\n.endif\ny = \\n & 6\n.quad y, N\n"
    statements = expanded(f".altmacro\n.macro m n, k\n{body}.endm\nN = 5\nm N, 24\n").statements
    pairs = [(last, this) for last, this in pairwise(statements) if this.head in (".long", ".quad")]
    assert len(pairs) == 50
    for assignment, use in pairs:
        name, _, text = assignment.text.partition(" = ")
        assert use.values[name] == try_evaluate(text, {"N": use.values["N"]})


def test_a_repeated_warning_is_counted(tmp_path):
    path = write(tmp_path, '.rept 6000\n.warning "again"\n.endr\n.warning "once"\ns_endpgm\n')
    assert [(found.line, found.count) for found in gcnasm.lint(path, target="gfx906").findings] == [(2, 6000), (4, 1)]


def test_a_runaway_after_a_long_kernel_with_a_signature_is_refused():
    text = ".kernel k\n.rept 60000\ns_nop 0\n.endr\n.end_kernel\n.rept 1 << 40\n.endr\n"
    assert [found.rule for found in expand(Source("k.s", text), TARGET, Options()).findings] == ["limit"]


def expanded(text):
    return expand_lines(body_of(Source("k.s", text).lines()), TARGET, [])


@seeded(examples=100)
@given(macro_sources(extra_lines=["label: s_nop 3", ".if i > 6\n.end\n.endif"]))
def test_generated_sources_fit_limits_that_are_exactly_their_size(text):
    whole = expanded(text)
    assert not whole.findings
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gcnasm.frontend.macros.expansion._CHECK_INTERVAL", 1)
        patch.setattr(limits, "EXPANDED_LINES", whole.lines_supplied)
        patch.setattr(limits, "EXPANDED_BYTES", whole.bytes_supplied)
        patch.setattr(limits, "STATEMENTS", len(whole.statements))
        assert not expanded(text).findings
        patch.setattr(limits, "EXPANDED_LINES", whole.lines_supplied - 1)
        assert [found.rule for found in expanded(text).findings] == ["limit"]

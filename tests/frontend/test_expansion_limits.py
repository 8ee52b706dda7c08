"""A source that fits the limits is never refused, however much it looks like a runaway."""

import random
from itertools import pairwise

import pytest

import gcnasm
from gcnasm import limits
from gcnasm.frontend import Options, Source, expand
from gcnasm.frontend.expander import Expander
from gcnasm.frontend.expressions import try_evaluate
from gcnasm.isa import parse_target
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
    ours, theirs = gcnasm.assemble(path, target="gfx906").data, clang_object(path, "gfx906")
    assert section(theirs)
    for part in (".text", ".rodata"):
        assert section(ours, part) == section(theirs, part)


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
    expander = expanded("N = 1000\n" + ".rept N\n" * 3 + "i = \\+\n" + ".endr\n" * 3)
    assert [found.rule for found in expander.findings] == ["limit"]
    assert len(expander.statements) < 30_000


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


def expanded(text):
    expander = Expander(TARGET, [])
    expander.run([(line.text, line) for line in Source("k.s", text).lines()])
    return expander


def random_body(rng, macros, depth):
    lines = []
    for _ in range(rng.randrange(1, 4)):
        inner = random_body(rng, macros, depth - 1) if depth else "s_nop 0"
        call = f"{rng.choice(macros)} {rng.choice(['1', 'i', '(i + 1)'])}" if macros else "s_nop 1"
        choices = {
            f".rept {rng.choice(['0', '2', '5', 'i & 3', 'fixed', 'n'])}\n{inner}\n.endr": 8,
            f".irp r, 1, 2, 3\ns_nop \\r\n{inner}\n.endr": 2,
            f".irpc r, 123\n{inner}\n.endr": 1,
            f".if i & {rng.randrange(4)}\n{inner}\n.else\ns_nop 2\n.endif": 3,
            f".if i > {rng.randrange(30)}\n{rng.choice(['.exitm'] * 9 + ['.end'])}\n.endif": 1,
            call: 6,
            "i = i + 1": 3,
            rng.choice(["n = 1", ".set n, 0", "n = 4", ".irp name, n\n.set \\name, 0\n.endr"]): 1,
            "label: s_nop 3": 1,
        }
        lines += rng.choices(list(choices), list(choices.values()))
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(5))
def test_random_sources_fit_limits_that_are_exactly_their_size(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr("gcnasm.frontend.expander._BETWEEN_LOOKS", 1)
    for _ in range(30):
        macros = ["m0", "m1"]
        text = "".join(
            f".macro {name} a\n{random_body(rng, macros[:at], 1)}\n.endm\n" for at, name in enumerate(macros)
        )
        text = f"i = 0\nfixed = 3\nn = 4\n{text}.rept 20\n{random_body(rng, macros, 1)}\n.endr\n"
        whole = expanded(text)
        assert not whole.findings
        sizes = {"EXPANDED_LINES": whole._lines, "STATEMENTS": len(whole.statements), "EXPANDED_BYTES": whole._bytes}
        with monkeypatch.context() as patch:
            for name, size in sizes.items():
                patch.setattr(limits, name, size)
            assert not expanded(text).findings, text
            patch.setattr(limits, "EXPANDED_LINES", whole._lines - 1)
            assert [found.rule for found in expanded(text).findings] == ["limit"]

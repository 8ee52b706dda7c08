"""The language server's findings and quick fixes, through a client of the protocol."""

import contextvars
import threading

import pytest
from lsprotocol import types

import gcnasm
from gcnasm.api.settings import Settings
from gcnasm.cancellation import Cancelled, cancel_when
from gcnasm.editor.checking import check_quickly, check_thoroughly
from tests.support import ROOT, write
from tools.lsp_client import Editor

CLEAN = """\
// target: gfx906
.macro fetch register
  global_load_dword \\register, v[v_at], s[s_y:s_y+1]
.endm
.kernel twice, block=64
.args f32* y
.sgprs y:2
.vgprs at, a, b, sum
  s_load_dwordx2 s[s_y:s_y+1], s[s_kernarg:s_kernarg+1], arg_y
  v_lshlrev_b32 v[v_at], 2, v[v_local_x]
  s_waitcnt lgkmcnt(0)
  fetch v[v_a]
  fetch v[v_b]
  s_waitcnt vmcnt(1)
  v_mul_f32 v[v_sum], 2.0, v[v_a]
  s_waitcnt vmcnt(0)
  v_add_f32 v[v_sum], v[v_sum], v[v_b]
  global_store_dword v[v_at], v[v_sum], s[s_y:s_y+1]
  s_endpgm
.end_kernel
"""
UNWAITED = CLEAN.replace("  s_waitcnt vmcnt(0)\n", "")


def marked(editor, path):
    """Each finding's rule, with the text that it marks. Columns are in the units of UTF-16."""
    rows = (editor.texts.get(path) or path.read_text()).replace("\r", "").split("\n")
    found = []
    for finding in editor.findings(path):
        start, end = finding.range.start, finding.range.end
        units = rows[start.line].encode("utf-16-le")[2 * start.character : 2 * end.character]
        found.append((finding.code, units.decode("utf-16-le")))
    return found


def applied(action, text, path):
    rows = text.splitlines(keepends=True)
    for edit in sorted(action.edit.changes[path.as_uri()], key=lambda edit: -edit.range.start.line):
        start, end = edit.range.start, edit.range.end
        rows[start.line] = rows[start.line][: start.character] + edit.new_text + rows[start.line][end.character :]
    return "".join(rows)


def test_findings_follow_the_unsaved_text_and_are_those_of_lint(editor, tmp_path):
    path = write(tmp_path, CLEAN)
    editor.open(path, UNWAITED)
    (finding,) = editor.findings(path)
    (expected,) = gcnasm.lint(text=UNWAITED).findings
    assert (finding.code, finding.range.start.line + 1) == ("missing-wait", expected.line)
    assert finding.message == f"{expected.message}\nhelp: {expected.help}"
    assert finding.related_information[0].location.range.start.line + 1 == expected.related[0].line
    editor.change(path, CLEAN)
    assert editor.findings(path) == []
    editor.change(path, UNWAITED)
    assert editor.findings(path) == [finding]
    editor.close(path)
    editor.wait_for(lambda params: params.version is None and not params.diagnostics)


def test_a_flow_finding_stays_in_view_while_its_rule_runs_again(editor, tmp_path):
    path = tmp_path / "never saved.s"
    editor.open(path, UNWAITED)
    (finding,) = editor.findings(path)
    version = editor.change(path, "\n\n" + UNWAITED)
    (first,) = editor.wait_for(lambda params: params.version == version).diagnostics
    assert first.range.start.line == finding.range.start.line + 2


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("2.0, v[v_a]", "", None),
        ("v_mul_f32 v[v_sum], 2.0, v[v_a]", "v_mul_f32 v[v_sum], 2.0, v[", None),
        ("v_lshlrev_b32 v[v_at]", "v_lshlr v[v_at]", [("unknown-instruction", "v_lshlr")]),
        ("s_waitcnt lgkmcnt(0)", "s_waitcnt lgkm", None),
        ("  fetch v[v_a]", "  global_load_dw v[v_a]", [("unknown-instruction", "global_load_dw")]),
        ("  fetch v[v_a]", "  fetch v[v_a]\n  fetch a, b, c", [("syntax", "fetch")]),
        ("  fetch v[v_a]", "  fetch v[v_a]\n.set limit,", None),
        ("  fetch v[v_a]", "  fetch v[v_a]\n.if\n.endif", None),
        ("  fetch v[v_a]", '  fetch v[v_a]\n.include "com', None),
        ("  fetch v[v_a]", "  fetch v[v_a] /* the first", [("syntax", "/*")]),
        ("  fetch v[v_a]", "  fetch v[v_a]\n.macro clear register\n  v_mov_b32 \\register, 0", [("syntax", ".macro")]),
        ("  fetch v[v_a]", "  fetch v[v_a]\n.macro", None),
        ("  fetch v[v_a]", "  fetch v[v_a]\n  .if 0\n    s_nop 0", [("syntax", ".if")]),
        ("  fetch v[v_a]", "  fetch v[v_a]\n  .rept 4\n    s_nop 0", [("syntax", ".rept")]),
        (".endm\n", "", [("syntax", ".macro")]),
        (".endm\n", ".endn\n", [("syntax", ".endn")]),
    ],
)
def test_what_is_half_typed_has_its_own_error_and_hides_nothing_else(editor, tmp_path, old, new, expected):
    path = tmp_path / "k.s"
    text = UNWAITED.replace(old, new).replace("  s_endpgm", "  v_fmac_f64 v[0:1], v[0:1], v[0:1]\n  s_endpgm")
    editor.open(path, text)
    found = marked(editor, path)
    others = {("missing-wait", "v_add_f32"), ("unsupported-instruction", "v_fmac_f64")}
    own = [each for each in found if each not in others]
    assert others <= set(found)
    assert own == expected or (expected is None and len(own) == 1)


def test_an_unsaved_include_is_read_and_has_findings_with_the_line_that_led_there(editor, tmp_path):
    macro, kernel = CLEAN.removeprefix("// target: gfx906\n").split(".endm\n")
    include = write(tmp_path, macro + ".endm\n", "include/fetch.inc")
    path = write(tmp_path, '// target: gfx906\n.include "include/fetch.inc"\n' + kernel)
    broken = include.read_text().replace("global_load_dword", "global_load_b32")
    editor.open(include, broken)  # alone, so the server must find what includes it
    assert marked(editor, include) == [("unsupported-instruction", "global_load_b32")]
    editor.open(path, path.read_text())
    assert marked(editor, path) == [("unsupported-instruction", "fetch v[v_a]")]
    assert editor.findings(path)[0].message.startswith("at fetch.inc:2: ")
    assert applied(editor.actions(path)[0], broken, include) == include.read_text()
    editor.close(include)
    assert editor.findings(path) == editor.findings(include) == []


def test_targets_and_defines_come_from_the_configuration(editor, tmp_path):
    path = tmp_path / "k.s"
    editor.open(path, ".if FUSED\n v_fmac_f32 v0, v1, v2\n.endif\n v_oops\n")
    (remark,) = editor.findings(path)
    assert (remark.code, "gcnasm.toml" in remark.message) == ("unchecked", True)

    def after_saving(configuration):
        write(tmp_path, configuration, "gcnasm.toml")
        editor.tell("workspace_did_change_watched_files", types.DidChangeWatchedFilesParams([]))
        return sorted(finding.message[:21] for finding in editor.findings(path))

    assert after_saving('target = ["gfx900", "gfx906"]\ndefines.FUSED = 1') == [
        "on gfx900: v_fmac_f32",
        "v_oops is not an inst",
    ]
    assert after_saving('target = "gfx900"\ndefines.FUSED = 0\nignore = ["unknown-instruction"]') == []
    after_saving("target = ")
    assert "is not valid TOML" in editor.findings(path)[0].message


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new", "title"),
    [
        ("  s_waitcnt vmcnt(0)\n", "", "Insert `s_waitcnt vmcnt(0)`"),
        ("v_mul_f32", "v_mul_f23", "Write `v_mul_f32`"),
        ("v[v_sum], v[v_b]", "v[v_summ], v[v_b]", "Write `v_sum`"),
        ("s_load_dwordx2", "s_load_b64", "Write `s_load_dwordx2`"),
    ],
)
def test_a_quick_fix_gives_the_right_source_back(editor, tmp_path, old, new, title, line_end):
    path = tmp_path / "k.s"
    text = CLEAN.replace(old, new).replace("\n", line_end)
    editor.open(path, text)
    action = next(action for action in editor.actions(path) if action.title == title)
    assert applied(action, text, path) == CLEAN.replace("\n", line_end)


@pytest.mark.parametrize(
    "text", [UNWAITED, CLEAN.replace("v_lshlrev_b32 v[v_at], 2,", "here: v_lshl_add_u64 v[6:7], v[0:1], 2, v[0:1] //")]
)
def test_the_last_fix_leaves_no_finding_of_the_rule(editor, tmp_path, text):
    path = tmp_path / "k.s"
    editor.open(path, text)
    first = editor.findings(path)[0]
    editor.change(path, applied(editor.actions(path, first.range.start.line, first.range.start.line)[-1], text, path))
    assert first.code not in [finding.code for finding in editor.findings(path)]


def test_edits_and_findings_have_the_editors_own_columns(editor, tmp_path):
    path = tmp_path / "k.s"
    text = "\ufeff// target: gfx906 \f\r\n/* \U0001f600 é */ v_mov_b32 v0, 1\r\n"
    editor.open(path, text)
    one = types.Range(types.Position(1, 25), types.Position(1, 26))
    editor.change(path, text.replace(", 1", ", nine"), types.TextDocumentContentChangePartial(one, "nine"))
    assert marked(editor, path) == [("undefined-symbol", "nine")]


@pytest.mark.parametrize(
    ("name", "text", "rule"),
    [
        ("k.s", "s_nop\0", "usage"),
        ("k.s", "// target: gfx1\n", "usage"),
        ("k.s", "// target: gfx906\n.rept 1 << 30\ns_nop 0\n.endr", "limit"),
        ("k.S", "// target: gfx906\n#define R v300\nv_mov_b32 R, 0\n", "register-range"),
    ],
)
def test_other_inputs(editor, tmp_path, name, text, rule):
    editor.open(tmp_path / name, text)
    assert [finding.code for finding in editor.findings(tmp_path / name)] == [rule]


def test_stale_text_gets_no_findings_and_the_command_line_gives_a_target():
    path = ROOT / "asm" / "sgemm.s"
    text = path.read_text()
    with Editor("--target", "gfx906", "--stdio") as editor:
        editor.open(path, "// target: gfx906\n.rept 900000\n s_nop 0\n.endr\n v_oops\n")
        version = editor.change(path, text)
        assert editor.findings(path) == []
        assert [params.version for params in editor.published] == [version]


@pytest.mark.parametrize("is_expanded", [False, True])
def test_each_stage_gives_up_when_its_text_is_stale(is_expanded):
    path = ROOT / "asm" / "sgemm.s"
    arguments = (str(path), path.read_text(), {}, Settings.of("gfx906"))
    quick = check_quickly(*arguments)
    stale = threading.Event()
    stale.set()

    def work():
        cancel_when(stale)
        return check_thoroughly(quick) if is_expanded else check_quickly(*arguments)

    with pytest.raises(Cancelled):
        contextvars.copy_context().run(work)

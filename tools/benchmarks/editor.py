"""How soon the language server's findings follow an edit of asm/sgemm.s, as a share of the time of `gcnasm lint`.

python -m tools.benchmarks.editor
"""

import statistics
import sys
import time
from pathlib import Path

from tools.benchmarks.lint import seconds
from tools.lsp_client import Editor

_SOURCE = Path(__file__).parents[2] / "asm" / "sgemm.s"
_TARGET = "gfx906"
_ROUNDS = 9
_LAST = "  s_endpgm\n"
# Lines to put before the last, and the rule that each breaks.
_MISTAKES = {
    "v_add_f23 v0, v0, v0": "unknown-instruction",
    "v_fmac_f64 v[0:1], v[0:1], v[0:1]": "unsupported-instruction",
    "ds_read_b32 v0, v1\n  v_mov_b32 v1, v0": "missing-wait",
}


def _seconds_to_findings(editor: Editor, text: str, rule: str) -> tuple[float, float]:
    """Until the first findings of an edit, and until the one for its mistake."""
    started = time.perf_counter()
    version = editor.change(_SOURCE, text)
    editor.wait_for(lambda params: params.version == version)
    first = time.perf_counter()
    editor.wait_for(lambda params: params.version == version and rule in [found.code for found in params.diagnostics])
    return first - started, time.perf_counter() - started


def main() -> None:
    clean = _SOURCE.read_text()
    assert _LAST in clean
    command = (sys.executable, "-m", "gcnasm", "lint", _SOURCE, "--target", _TARGET)
    lint = statistics.median(seconds(*command, rounds=1) for _ in range(_ROUNDS))
    print(f"gcnasm lint takes {lint * 1000:.0f} ms")
    with Editor("--target", _TARGET) as editor:
        editor.open(_SOURCE, clean)
        for lines, rule in _MISTAKES.items():
            times = []
            for _ in range(_ROUNDS):
                editor.change(_SOURCE, clean)
                assert not editor.findings(_SOURCE)
                times.append(_seconds_to_findings(editor, f"  {lines}\n{_LAST}".join(clean.rsplit(_LAST, 1)), rule))
            first, own = (statistics.median(column) / lint for column in zip(*times, strict=True))
            print(f"{rule}: the first findings after {first:.2f}, and its own after {own:.2f}")


if __name__ == "__main__":
    main()

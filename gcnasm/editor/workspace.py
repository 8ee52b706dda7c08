"""The open files, and the work on them.

A root is a file that is checked as a whole, with what it includes. Every open file is one, unless another includes it.
Each edit starts a new job for the roots that it touches, and cancels their old ones. Jobs run on other threads, and all
else on the server's own.
"""

import asyncio
import os
import re
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from gcnasm.api.settings import Settings
from gcnasm.cancellation import Cancelled, cancel_when
from gcnasm.diagnostics import UsageError
from gcnasm.editor.checking import Analysis, check_quickly, check_thoroughly
from gcnasm.editor.findings import Shown, carried_over, shown_in
from gcnasm.editor.navigation import Context
from gcnasm.frontend import Source

_SETTLING_SECONDS = 0.005  # so that a burst of edits makes one job
_ROOT_SUFFIXES = (".s", ".S")
_MOST_SEARCHED = 200  # files, for one that includes an open file
_LARGEST_SEARCHED = 1 << 20


@dataclass
class _Root:
    stale: threading.Event = field(default_factory=threading.Event)  # of its latest job
    task: asyncio.Task[None] | None = None
    is_expanded: asyncio.Event = field(default_factory=asyncio.Event)  # that job has finished its first stage
    analysis: Analysis = field(default_factory=Analysis)
    inputs: set[str] = field(default_factory=set)  # the real paths of its files
    shown: list[Shown] = field(default_factory=list)
    later_findings: list[Shown] = field(default_factory=list)  # those that only the second stage has found
    later_text: str = ""  # in which it found them


class Workspace:
    """Files go by their real paths. `publish` is called with each one whose findings may have changed."""

    def __init__(self, settings: Settings, publish: Callable[[str], None], report: Callable[[Exception], None]) -> None:
        self.texts: dict[str, str] = {}
        self._names: dict[str, str] = {}  # the paths by which they were opened, which includes are looked for beside
        self._settings = settings
        self._publish = publish
        self._report = report
        self._roots: dict[str, _Root] = {}
        self._includers: dict[str, str] = {}  # for an open include, a root that was found for it on the disk

    def open(self, name: str, text: str) -> None:
        path = os.path.realpath(name)
        self._names[path] = name
        if not name.endswith(_ROOT_SUFFIXES) and not self._roots_over(path) and (includer := _find_includer(name)):
            self._includers[path] = includer
        self.change(path, text)

    def change(self, path: str, text: str) -> None:
        self.texts[path] = text
        self._check_again(path)
        self._choose_roots()

    def close(self, path: str) -> None:
        self.texts.pop(path, None)
        self._includers.pop(path, None)
        self._choose_roots()
        self._check_again(path)  # as it is saved
        self._publish(path)

    def check_all_again(self) -> None:
        """After files have changed on the disk."""
        for path in self._roots:
            self._start(path)

    def stop(self) -> None:
        for root in self._roots.values():
            root.stale.set()

    def findings_in(self, path: str) -> list[Shown]:
        """One that several roots have is given once."""
        found = (shown for root in self._roots.values() for shown in root.shown if shown.path == path)
        return list({(shown.span, shown.message): shown for shown in found}.values())

    async def context_of(self, path: str) -> Context | None:
        """That of an open file, once its latest text has been expanded."""
        while waiting := [root for root in self._roots_for(path) if not root.is_expanded.is_set()]:
            await waiting[0].is_expanded.wait()
        if path not in self.texts:
            return None
        programs = [root.analysis.program for root in self._roots_for(path) if root.analysis.program]
        return await asyncio.to_thread(Context, path, self.texts.copy(), programs)

    async def finish(self, path: str) -> None:
        """Waits until a file's findings are those of its latest text."""
        while running := [root.task for root in self._roots_for(path) if root.task and not root.task.done()]:
            await asyncio.wait(running)

    def _roots_over(self, path: str) -> list[str]:
        """The others that include a file."""
        return [other for other, root in self._roots.items() if other != path and path in root.inputs]

    def _roots_for(self, path: str) -> list[_Root]:
        """Those that a file is part of, or may turn out to be."""
        unread = (other for other, root in self._roots.items() if not root.inputs and not root.is_expanded.is_set())
        paths = dict.fromkeys([path, *self._roots_over(path), *unread])
        return [self._roots[each] for each in paths if each in self._roots]

    def _check_again(self, changed: str) -> None:
        """A root that lacks an include, or has yet to be read, may turn out to need any file."""
        for path, root in self._roots.items():
            lacks_include = any(finding.rule == "missing-include" for finding in root.analysis.findings)
            if changed == path or changed in root.inputs or lacks_include or not root.inputs:
                self._start(path)

    def _choose_roots(self) -> None:
        candidates = dict.fromkeys(self._includers.get(path, path) for path in self.texts)
        for path in list(self._roots):
            if path not in candidates or self._roots_over(path):
                root = self._roots.pop(path)
                root.stale.set()
                root.is_expanded.set()
                self._publish_all(root.shown)
        for path in candidates:
            if path not in self._roots and not self._roots_over(path):
                self._roots[path] = _Root()
                self._start(path)

    def _start(self, path: str) -> None:
        root = self._roots[path]
        root.stale.set()
        root.stale = threading.Event()
        root.is_expanded.clear()
        root.task = asyncio.create_task(self._job(path, root, root.stale))

    async def _job(self, path: str, root: _Root, stale: threading.Event) -> None:
        await asyncio.sleep(_SETTLING_SECONDS)
        if stale.is_set():
            return
        cancel_when(stale)
        try:
            text = self.texts[path] if path in self.texts else _saved_text(path)
            name = self._names.get(path, path)
            quick = await asyncio.to_thread(check_quickly, name, text, self.texts.copy(), self._settings)
            if stale.is_set():
                return
            early = shown_in(quick, path, text)
            meanwhile = carried_over(root.later_findings, path, root.later_text, text) if quick.expanded else []
            self._take(path, root, quick, early + meanwhile)
            if stale.is_set() or not quick.expanded:
                return
            thorough = await asyncio.to_thread(check_thoroughly, quick)
            if stale.is_set():
                return
            shown = shown_in(thorough, path, text)
            found_early = {(each.path, each.span.line) for each in early}
            root.later_findings = [each for each in shown if (each.path, each.span.line) not in found_early]
            root.later_text = text
            self._take(path, root, thorough, shown)
        except Cancelled:
            pass
        except Exception as error:  # a fault of gcnasm's own must not leave requests waiting
            self._report(error)
        finally:
            if not stale.is_set():
                root.is_expanded.set()

    def _take(self, path: str, root: _Root, analysis: Analysis, shown: list[Shown]) -> None:
        earlier = root.shown
        root.analysis = analysis
        root.shown = shown
        files = (file for expanded in analysis.expanded for file in expanded.program.input_files)
        root.inputs = {path, *map(os.path.realpath, files)}
        root.is_expanded.set()
        # The file that was taken for an includer may be none.
        self._includers = {
            included: includer
            for included, includer in self._includers.items()
            if includer != path or included in root.inputs
        }
        self._choose_roots()
        self._publish_all([*earlier, *shown], *(each for each in root.inputs if each in self.texts))

    def _publish_all(self, findings: Iterable[Shown], *paths: str) -> None:
        for path in dict.fromkeys([*paths, *(shown.path for shown in findings)]):
            self._publish(path)


def _saved_text(path: str) -> str:
    try:
        return Source.read(path).text
    except UsageError:
        return ""


def _find_includer(name: str) -> str | None:
    """A source beside an include, or in the folder above, that names it. An include has no meaning by itself."""
    file = Path(name)
    directive = re.compile(rf'include\s*"(?:[^"\n]*/)?{re.escape(file.name)}"')
    folders = (file.parent, file.parent.parent)
    sources = (path for folder in folders for suffix in _ROOT_SUFFIXES for path in sorted(folder.glob(f"*{suffix}")))
    for source in islice(sources, _MOST_SEARCHED):
        if (
            source.is_file()
            and source.stat().st_size <= _LARGEST_SEARCHED
            and directive.search(_saved_text(str(source)))
        ):
            return os.path.realpath(source)
    return None

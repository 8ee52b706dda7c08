"""Builds many short pieces of code with one run of clang, so that each can be analysed by itself."""

from functools import cached_property

from gcnasm.analysis import Graph
from tests.support import assemble_text, kernel_source

ARGUMENTS = ["int*", "int*"]


class Snippet:
    """One piece, and its graph. In its text `;` parts the lines, and `@` begins a label that is its own.

    A relocation such as `@rel32@lo` is written `%rel32%lo`.
    """

    def __init__(self, code, number):
        self.code = code
        self.kernel = code.kernels["k"]  # whose descriptor the piece may be taken to have
        prefix = f"piece{number}_"
        self.labels = {
            symbol.name.removeprefix(prefix): symbol.address
            for symbol in code.symbols
            if symbol.name.startswith(prefix)
        }
        self.graph = Graph(code, self.labels["entry"], frozenset({self.labels["end"]}))

    def nodes(self, label):
        """A label in a subroutine has a node for each call."""
        return [node for node, address in enumerate(self.graph.addresses) if address == self.labels[label]]

    def node(self, label):
        (node,) = self.nodes(label)
        return node

    def labels_of(self, nodes):
        addresses = {self.graph.addresses[node] for node in nodes}
        return {label for label, address in self.labels.items() if address in addresses} - {"entry"}


class Snippets:
    """The pieces of one test module, by their text. They are built when the first is asked for."""

    def __init__(self, target="gfx906", **kernel_options):
        self._target = target
        self._kernel_options = kernel_options
        self._texts = []

    def add(self, text):
        """Call it as the module is imported. It gives the text back."""
        self._texts.append(text)
        return text

    def cases(self, rows):
        """Adds the first item of each row of a table, and gives the table back."""
        for text, *_ in rows:
            self.add(text)
        return rows

    def __getitem__(self, text):
        return Snippet(self._code, self._texts.index(text))

    @cached_property
    def _code(self):
        pieces = [
            f"@entry:; {text}; @end: s_endpgm".replace("@", f"piece{number}_").replace("%", "@")
            for number, text in enumerate(self._texts)
        ]
        body = "\n".join(pieces).replace("; ", "\n")
        return assemble_text(kernel_source(body, ARGUMENTS, target=self._target, **self._kernel_options), self._target)

"""Control-flow graphs and dataflow over decoded instructions."""

from gcnasm.analysis.graph import Block, Graph

__all__ = ["Block", "Graph"]

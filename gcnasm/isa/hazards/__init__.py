"""Pairs of instructions between which software must leave wait states: the rows of isa_tables/hazards.toml."""

from gcnasm.isa.hazards.conditions import wait_states
from gcnasm.isa.hazards.table import Hazard, Side, hazards_of

__all__ = ["Hazard", "Side", "hazards_of", "wait_states"]

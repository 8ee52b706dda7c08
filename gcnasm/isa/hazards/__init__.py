"""What software must keep apart: the rows of isa_tables/hazards.toml and isa_tables/hazards_rdna.toml."""

from gcnasm.isa.hazards.conditions import wait_states
from gcnasm.isa.hazards.sequences import HazardSequence, sequences_of
from gcnasm.isa.hazards.table import Hazard, Side, hazards_of

__all__ = ["Hazard", "HazardSequence", "Side", "hazards_of", "sequences_of", "wait_states"]

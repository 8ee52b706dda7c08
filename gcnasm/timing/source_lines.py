"""Chooses the source line to which each instruction's cost is charged.

An instruction that comes out of macros has several: its own, and that of each call. Its own may be in a helper that makes
every wait of the kernel, which would tell nothing. So it is charged to the innermost line in the kernel's *home* file, which is
the one with the most lines that lead to an instruction. A line that only runs its macro's argument is passed over.
"""

from collections import Counter
from functools import cache
from typing import NamedTuple

from gcnasm.emulator.instrument.locations import location_of
from gcnasm.frontend.source import lines_of_file
from gcnasm.timing.sampling import Sample


class SourceLine(NamedTuple):
    name: str  # its file and number, or where those are not known, its distance from the kernel's entry
    text: str  # or the instruction, where the source cannot be read
    file: str | None = None
    number: int = 0


def source_lines(sample: Sample) -> list[SourceLine]:
    """For each site."""
    lowered = sample.lowered
    origins = [lowered.code.source_map.origin(site.address) for site in sample.sites]
    places = dict.fromkeys(place for origin in origins if origin for place in reversed(origin.places))
    lines_by_file = Counter(file for file, _ in places)
    home = max(lines_by_file, key=lines_by_file.__getitem__, default=None)
    read_once = cache(lines_of_file)

    lines = []
    for (address, inst), origin in zip(sample.sites, origins, strict=True):
        if origin is None:
            lines.append(SourceLine(location_of(lowered, address), lowered.isa.format(inst)))
            continue
        places_here = origin.places
        texts = {place: read_once(place[0]).get(place[1], "") for place in places_here}
        texts[places_here[0]] = origin.text or texts[places_here[0]]
        telling = [place for place in places_here if place[0] == home and not texts[place].lstrip().startswith("\\")]
        file, number = (telling or places_here)[0]
        text = texts[file, number]
        lines.append(SourceLine(f"{file}:{number}", text or lowered.isa.format(inst), file, number))
    return lines

"""Prints the profile of a launch."""

from itertools import islice

from gcnasm.cli.output import say, show_table
from gcnasm.runtime.launch import Profile

_LINES_SHOWN = 15  # of the source: those with the highest counts


def show_profile(profile: Profile) -> None:
    def rows(counts: dict[str, int]) -> list[tuple[str, str, str]]:
        return [(name, f"{count:,}", f"{count / profile.instructions:.1%}") for name, count in counts.items()]

    show_table(("class", "instructions", "share"), rows(profile.by_class))
    show_table(("line", "instructions", "share"), rows(profile.by_line)[:_LINES_SHOWN])
    say(f"memory: {profile.bytes_read:,} bytes read, {profile.bytes_written:,} written")
    say(f"LDS: {profile.lds_bytes_read:,} bytes read, {profile.lds_bytes_written:,} written")
    say(f"LDS bank conflicts: {profile.bank_conflicts:,} extra cycles")
    for line, cycles in islice(profile.conflicts_by_line.items(), _LINES_SHOWN):
        say(f"  {line}: {cycles:,}")

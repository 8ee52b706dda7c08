"""gcnasm inspect"""

import json
from typing import Any

import click

from gcnasm.api.inspection import c_structs, describe
from gcnasm.cli.options import target_option
from gcnasm.cli.output import say, show_table, write
from gcnasm.cli.sources import open_codes
from gcnasm.isa import Target


@click.command("inspect")
@click.argument("file", type=click.Path(readable=False))
@target_option("Of several code objects, show this target's; for a source, build for it.")
@click.option("--format", "style", type=click.Choice(["text", "json"]), default="text", show_default=True)
@click.option("--c-struct", is_flag=True, help="Print the host's struct for each kernel's arguments.")
def command(file: str, target: Target | None, style: str, c_struct: bool) -> None:
    """Describe the code objects in a file: their targets, kernels, resources and arguments.

    \b
    Example:
      gcnasm inspect kernel.co
    """
    codes = open_codes(file, target)
    if c_struct:
        write(c_structs(list({name: kernel for code in codes for name, kernel in code.kernels.items()}.values())))
    elif style == "json":
        write(json.dumps({"code_objects": list(map(describe, codes))}, indent=1))
    else:
        for code in codes:
            _show(describe(code))


def _show(code: dict[str, Any]) -> None:
    features = ", ".join(f"{mode} {setting}" for mode, setting in code["features"].items()) or "none"
    version = f"{code['version']}, {'linked' if code['linked'] else 'relocatable'}"
    show_table(
        ("", ""),
        [("target", code["target"]), ("features", features), ("version", version), ("ROCm", code["rocm"])],
        title=code["name"],
    )
    for kernel in code["kernels"]:
        waves, most, limit = kernel["occupancy"].values()
        required = kernel["required_block"]
        rows = [
            (
                "registers",
                f"{kernel['vgprs']} VGPRs, {kernel['sgprs']} SGPRs"
                + f", {kernel['agprs']} AGPRs" * bool(kernel["agprs"]),
            ),
            ("memory", f"{kernel['lds_bytes']:,} bytes of LDS, {kernel['scratch_bytes']:,} of scratch a lane"),
            ("block", " x ".join(map(str, required)) if required else f"up to {kernel['max_block'] or 1024:,}"),
            ("occupancy", f"{waves} of {most} waves a SIMD" + f", limited by {limit}" * bool(limit)),
        ]
        say("")
        show_table(("", ""), rows, title=kernel["name"])
        layout = [
            (one["offset"], one["size"], one["kind"], one["type_name"] or one["type"] or "", one["name"])
            for one in kernel["arguments"]
        ]
        if layout:
            show_table(("offset", "size", "kind", "type", "name"), layout)
    say("")

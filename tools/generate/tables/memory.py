"""The `memory` column of isa_tables/operations.tsv, from the names that AMD's manuals give memory instructions."""

import re

_SPACES = {
    "flat": "flat",
    "global": "global",
    "scratch": "scratch",
    "buffer": "buffer",
    "tbuffer": "buffer",
    "s": "global",
    "s_buffer": "buffer",
    "s_scratch": "scratch",
}
_SPACE = "|".join(_SPACES)
_TRANSFER = re.compile(
    rf"(?P<space>{_SPACE})_(?P<direction>load|store)_(lds_)?"
    r"((?P<sign>[us]?)(?P<part>byte|short)|dword(x(?P<dwords>\d+))?)(?P<half>_d16(_hi)?)?(_addtid)?"
)
_TRANSFER_OF_BITS = re.compile(rf"(?P<space>{_SPACE})_load_(tr_)?(?P<kind>[biu])(?P<bits>\d+)")  # gfx12's own
_BLOCK = re.compile(rf"(?P<space>{_SPACE})_(?P<direction>load|store)_block")
_FORMATTED = re.compile(r"t?buffer_(?P<direction>load|store)_format(?P<half>_d16(_hi)?)?_(?P<channels>x|xy|xyz|xyzw)")
_ATOMIC = re.compile(
    rf"(?P<space>{_SPACE})_atomic_(?P<packed>pk_)?(?P<sign>[su](?=min|max))?(?P<name>[a-z_]+?)"
    r"(_(?P<float>b?f\d+)|_u32)?(?P<wide>_x2|_b64)?"
)
_LDS_TRANSFER = re.compile(
    r"ds_(?P<direction>read|write)(?P<pair>2|2st64)?(_addtid)?_(?P<kind>[biu])(?P<bits>\d+)(?P<half>_d16(_hi)?)?(_tr_b\d+)?"
)
_LDS_ATOMIC = re.compile(
    r"ds_(?P<packed>pk_)?(?P<name>[a-z_]+?)(?P<pair>2|2st64)?(32)?(_rtn|_src2)?_(?P<type>(bf|[biuf])\d+)"
)
_IMAGE_DIRECTIONS = {"image_store": "store", "image_atomic": "atomic", "image_": "load"}
_FLOAT_UPDATES = {"fcmpswap": "cmpswap", "fmin": "min", "fmax": "max"}
_BLOCK_BYTES = 128
# The dwords of a node's address, a ray's extent, its origin, its direction, and then the inverse of that or further
# nodes. See "Ray Tracing" in the RDNA3 and RDNA4 manuals (10.9).
_RAYS = {
    "image_bvh_intersect_ray": "1,1,3,3,3",
    "image_bvh64_intersect_ray": "2,1,3,3,3",
    "image_bvh_dual_intersect_ray": "2,2,3,3,2",
    "image_bvh8_intersect_ray": "2,2,3,3,1",
}
_LDS_UPDATE_NAMES = {"wrxchg": "swap", "write": "swap"}
_PART_BYTES = {"byte": 1, "short": 2}
_PAIR_STRIDES = {"2": 1, "2st64": 64}


def memory_access(name: str) -> str | None:
    """The cell for an operation that reaches memory, or None if its name fits no pattern."""
    if match := _TRANSFER.fullmatch(name):
        size = _PART_BYTES[match["part"]] if match["part"] else 4 * int(match["dwords"] or 1)
        return _cell(_SPACES[match["space"]], match["direction"], size, _signed(match["sign"] == "s"), _half(match))
    if match := _TRANSFER_OF_BITS.fullmatch(name):
        return _cell(_SPACES[match["space"]], "load", int(match["bits"]) // 8, _signed(match["kind"] == "i"))
    if match := _BLOCK.fullmatch(name):
        return _cell(_SPACES[match["space"]], match["direction"], _BLOCK_BYTES)
    if name.startswith("ds_bvh_stack"):
        return _cell("lds", "atomic", 4, "update=bvh_stack:u32")
    if name in ("lds_direct_load", "lds_param_load"):
        return _cell("lds", "load", 4)
    if match := _FORMATTED.fullmatch(name):
        return _cell("buffer", match["direction"], 0, _half(match), f"channels={len(match['channels'])}")
    if match := _ATOMIC.fullmatch(name):
        letter = "f" if match["name"] in _FLOAT_UPDATES else "i" if match["sign"] == "s" else "u"
        number_type = match["float"] or letter + ("64" if match["wide"] else "32")
        return _update(_SPACES[match["space"]], _FLOAT_UPDATES.get(match["name"], match["name"]), number_type, match)
    if match := _LDS_TRANSFER.fullmatch(name):
        direction = {"read": "load", "write": "store"}[match["direction"]]
        return _cell(
            "lds", direction, int(match["bits"]) // 8, _signed(match["kind"] == "i"), _half(match), _pair(match)
        )
    if match := _LDS_ATOMIC.fullmatch(name):
        number_type = re.sub(r"^b(?=\d)", "u", match["type"])
        return _update("lds", _LDS_UPDATE_NAMES.get(match["name"], match["name"]), number_type, match)
    if name in ("ds_append", "ds_consume"):
        return _cell("lds", "atomic", 4, "update=add:u32" if name == "ds_append" else "update=sub:u32")
    for prefix, direction in _IMAGE_DIRECTIONS.items():
        if name.startswith(prefix):
            return _cell("image", direction, 0, *_image_address(name))
    return None


def _image_address(name: str) -> list[str]:
    """What the letters in an image instruction's name add to its address. See RDNA3 manual 10.2 and 10.3."""
    if name in _RAYS:
        return [f"ray={_RAYS[name]}"]
    words = set(name.split("_"))
    options = [] if "resinfo" in words else ["coordinates"]
    if extras := len(words & {"o", "b", "c"}):
        options.append(f"extras={extras}")
    if words & {"mip", "l", "cl", "resinfo"}:
        options.append("level")
    if words & {"d", "cd"}:
        options.append("gradients=16" if "g16" in words else "gradients=32")
    return options


def _update(space: str, name: str, number_type: str, match: re.Match[str]) -> str:
    """The cell of an atomic."""
    size = 8 if number_type.endswith("64") else 4
    if match["packed"]:
        number_type = f"2{number_type}"
    return _cell(space, "atomic", size, _pair(match), f"update={name}:{number_type}")


def _signed(is_signed: bool) -> str | None:
    return "signed" if is_signed else None


def _half(match: re.Match[str]) -> str | None:
    return {"_d16": "half=low", "_d16_hi": "half=high"}.get(match["half"])


def _pair(match: re.Match[str]) -> str | None:
    pair = match.groupdict().get("pair")
    return f"pair={_PAIR_STRIDES[pair]}" if pair else None


def _cell(space: str, direction: str, size: int, *options: str | None) -> str:
    return " ".join([space, direction, str(size), *filter(None, options)])

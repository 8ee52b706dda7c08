"""Modules, and the kernels and variables in them."""

import os
from contextlib import suppress

import numpy as np
import psutil

from gcnasm import limits
from gcnasm.codeobject import Binary
from gcnasm.codeobject.contents import Contents
from gcnasm.codeobject.demangling import demangle, without_parameters
from gcnasm.diagnostics import Note, UsageError, did_you_mean, join, plural
from gcnasm.hipserver.calls import Pointer, Size, serves
from gcnasm.hipserver.images import image_at
from gcnasm.hipserver.process import Process
from gcnasm.hipserver.status import HipError, Status, invalid_value
from gcnasm.rules import host

_MOST_NAMES_COMPARED = 500
_MOST_NAMES_LISTED = 10
_XNACK_IN_NAME = ("-xnack-", "-xnack+")  # Tensile tries a file's name with each of these, and with neither


def _folder_of(process: Process) -> str:
    try:
        return psutil.Process(process.client.pid).cwd()
    except psutil.Error:
        raise HipError(Status.FILE_NOT_FOUND, "cannot tell the program's folder", rule=host.FAILED_LOAD) from None


def _read_file(process: Process, name: str) -> Contents:
    folder = "" if os.path.isabs(name) else _folder_of(process)
    path = os.path.join(folder, name)
    if path.startswith("/proc/self/"):
        path = path.replace("self", str(process.client.pid), 1)
    if os.path.isfile(path):
        try:
            return Contents.of_file(path)
        except UsageError as error:
            raise HipError(Status.FILE_NOT_FOUND, str(error), rule=host.FAILED_LOAD, subject=name) from None

    why = "it is not a file" if os.path.exists(path) else "there is no such file"
    help = None
    with suppress(OSError):
        help = did_you_mean(os.path.basename(path), os.listdir(os.path.dirname(path))[:_MOST_NAMES_COMPARED])
    raise HipError(
        Status.FILE_NOT_FOUND,
        f"cannot open {name}: {why}",
        rule=host.FAILED_LOAD,
        notes=[Note(f"the program runs in {folder}")] if folder else [],
        help=help,
        subject=name,
        probe=_file_probe(name),
    )


def _file_probe(name: str) -> str:
    """What is the same in all the names under which a program may look for one file."""
    name = os.path.basename(name)
    for mode in _XNACK_IN_NAME:
        name = name.replace(mode, "")
    return name


@serves("hipModuleLoad")
def load_file(process: Process, out: Pointer, name_address: Pointer) -> None:
    name = process.client.read_string(name_address)
    contents = _read_file(process, name)
    if len(contents) == 0:
        status = Status.INVALID_IMAGE if process.client.hip_version >= 7 else Status.INVALID_VALUE
        raise HipError(status, f"cannot load {name}: it is empty", rule=host.FAILED_LOAD, subject=name)
    process.client.write_word(out, process.loader.load_module(lambda: Binary(contents, name)))
    process.found(_file_probe(name))


@serves("hipModuleLoadData", "hipModuleLoadDataEx", "hipModuleLoadFatBinary")
def load_data(process: Process, out: Pointer, image: Pointer) -> None:
    handle = process.loader.load_module(lambda: image_at(process.client, image, "the image in memory"))
    process.client.write_word(out, handle)


@serves("hipModuleUnload")
def unload(process: Process, module: Pointer) -> None:
    process.loader.unload(module)


def _not_found(module_name: str, noun: str, name: str, known: list[str]) -> HipError:
    """For a kernel or a variable. HIP knows only symbols, so the usual cause is that C++ has mangled the name."""
    help = None
    if len(known) <= _MOST_NAMES_COMPARED:
        mangled = [symbol for symbol in known if name in (demangle(symbol), without_parameters(demangle(symbol)))]
        help = f'ask for its symbol, {mangled[0]}, or declare it extern "C"' if mangled else did_you_mean(name, known)
    has = join(known) if 0 < len(known) <= _MOST_NAMES_LISTED else plural(len(known), noun)
    message = f"finds no {noun} {name!r} in {module_name}, which has {has}"
    return HipError(Status.NOT_FOUND, message, rule=host.FAILED_LOAD, help=help, subject=name, probe=name)


@serves("hipModuleGetFunction")
def get_function(process: Process, out: Pointer, module: Pointer, name_address: Pointer) -> None:
    name = process.client.read_string(name_address)
    loaded = process.loader.modules.get(module)
    if name not in loaded.functions:
        if name not in loaded.kernel_names:
            raise _not_found(loaded.module.name, "kernel", name, list(loaded.kernel_names))
        loaded.functions[name] = process.loader.functions.add(loaded.module[name])
    process.client.write_word(out, loaded.functions[name])
    process.found(name)


@serves("hipModuleGetFunctionCount")
def count_functions(process: Process, out: Pointer, module: Pointer) -> None:
    process.client.write_int(out, len(process.loader.modules.get(module).kernel_names))


@serves("hipModuleGetGlobal")
def get_global(
    process: Process, address_out: Pointer, size_out: Pointer, module: Pointer, name_address: Pointer
) -> None:
    name = process.client.read_string(name_address)
    loaded = process.loader.modules.get(module)
    variable = loaded.managed.get(name)
    if variable is None:
        variable = loaded.module.find_variable(name)
        if variable is None:
            raise _not_found(loaded.module.name, "variable", name, loaded.variable_names)
        process.allocations.add_variable(variable)
        loaded.variable_address = variable.address
    for out, value in ((address_out, variable.address), (size_out, variable.size)):
        if out:
            process.client.write_word(out, value)
    process.found(name)


# ---- What the compiler has registered ----


@serves("hipGetSymbolAddress")
def get_symbol_address(process: Process, out: Pointer, symbol: Pointer) -> None:
    process.client.write_word(out, process.loader.variable(symbol).address)


@serves("hipGetSymbolSize")
def get_symbol_size(process: Process, out: Pointer, symbol: Pointer) -> None:
    process.client.write_word(out, process.loader.variable(symbol).size)


@serves("hipGetFuncBySymbol")
def get_function_of_stub(process: Process, out: Pointer, stub: Pointer) -> None:
    if ("function", stub) not in process.settings:
        process.settings["function", stub] = process.loader.functions.add(process.loader.kernel(stub))
    process.client.write_word(out, process.settings["function", stub])


@serves("__hipRegisterManagedVar")
def register_managed(
    process: Process, wrapper: Pointer, out: Pointer, first_value: Pointer, name_address: Pointer, size: Size
) -> None:
    fat_binary = process.loader.fat_binary(wrapper)
    if size > limits.IMAGE_BYTES:
        raise invalid_value(f"was given a variable of {size:,} bytes; the limit is {limits.IMAGE_BYTES >> 20:,} MB")
    name = process.client.read_string(name_address)
    address = process.loader.allocate_managed(name, np.frombuffer(process.client.read(first_value, size), np.uint8))
    fat_binary.managed[name] = address
    process.client.write_word(out, address)


@serves("hipKernelNameRef", "hipKernelNameRefByPtr")
def get_kernel_name(process: Process, function: Pointer) -> int:
    """Gives a string, or null."""
    try:
        name = process.loader.kernel(function).info.name
    except HipError:
        return 0
    if ("name", name) not in process.settings:
        process.settings["name", name] = process.client.keep_text(os.fsencode(name))
    return process.settings["name", name]

"""Takes two demands out of a program or library that are no demands on the machine, but that auditwheel reads as such.

One is for new versions of the C++ library and of libgcc, which the wheel carries itself. The other is for x86-64-v2:
the sysroot's start-up file has that mark, and none of our code is compiled for it.
"""

import io
import struct
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

# The newest that manylinux_2_34 expects of a machine.
NEWEST = {"GLIBCXX": (3, 4, 29), "CXXABI": (1, 3, 13), "GCC": (7, 0, 0)}
UNVERSIONED = 1
ISA_NEEDED = 0xC0008002
BASELINE, V2 = 1, 2


def is_too_new(version: str) -> bool:
    family, _, number = version.partition("_")
    return family in NEWEST and number[0].isdigit() and tuple(map(int, number.split("."))) > NEWEST[family]


def drop_new_versions(elf: Any, data: bytearray) -> None:
    """Such a symbol then takes the library's default version, and its entry repeats an older one."""
    needs, symbols = elf.get_section_by_name(".gnu.version_r"), elf.get_section_by_name(".gnu.version")
    if needs is None:
        return
    dropped, library_at = set(), needs["sh_offset"]
    for library, entries in needs.iter_versions():
        versions, version_at = list(entries), library_at + library["vn_aux"]
        for version in versions:
            if is_too_new(version.name):
                older = next(each for each in versions if not is_too_new(each.name))
                fields = (older["vna_hash"], version["vna_flags"], version["vna_other"], older["vna_name"])
                struct.pack_into("<IHHI", data, version_at, *fields)
                dropped.add(version["vna_other"])
            version_at += version["vna_next"]
        library_at += library["vn_next"]
    for at in range(symbols["sh_offset"], symbols["sh_offset"] + symbols["sh_size"], 2):
        if struct.unpack_from("<H", data, at)[0] in dropped:
            struct.pack_into("<H", data, at, UNVERSIONED)


def drop_isa_mark(elf: Any, data: bytearray) -> None:
    if note := elf.get_section_by_name(".note.gnu.property"):
        marked, plain = (struct.pack("<III", ISA_NEEDED, 4, levels) for levels in (BASELINE | V2, BASELINE))
        data[note["sh_offset"] : note["sh_offset"] + note["sh_size"]] = note.data().replace(marked, plain)


def make_manylinux(path: Path) -> None:
    """Any other file is left alone."""
    original = path.read_bytes()
    if not original.startswith(b"\x7fELF"):
        return
    elf, data = ELFFile(io.BytesIO(original)), bytearray(original)
    drop_new_versions(elf, data)
    drop_isa_mark(elf, data)
    path.write_bytes(data)

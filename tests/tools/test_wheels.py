"""The wheels that `./run zip` has built need nothing but what every machine of their platform has."""

import hashlib
import struct
import zipfile
from pathlib import Path

import pytest
from kinemime.engine.cpu import native
from kinemime.tools.cross_build import built_wheel

lief = pytest.importorskip("lief")


@pytest.fixture
def library(tmp_path):
    def unpacked(platform, tag, ending):
        if not (wheel := built_wheel(platform)):
            pytest.skip(f"needs ./run zip --platforms {platform}")
        assert wheel.name.endswith(f"-py3-none-{tag}.whl")
        return zipfile.ZipFile(wheel).extract(f"kinemime_native/libkinemime.{ending}", tmp_path)

    return unpacked


def assert_only_ours_are_exported(names):
    """Another add-on's library may use the same names."""
    assert set(names) == {*native._FUNCTIONS, "km_interface_version"}


def test_linux_needs_only_glibc_2_28(library):
    binary = lief.parse(library("linux-x64", "manylinux_2_28_x86_64", "so"))
    versions = {each.name for file in binary.symbols_version_requirement for each in file.get_auxiliary_symbols()}

    assert set(binary.libraries) <= {"libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "ld-linux-x86-64.so.2"}
    assert max(tuple(map(int, name.removeprefix("GLIBC_").split("."))) for name in versions) <= (2, 28)
    assert_only_ours_are_exported(symbol.name for symbol in binary.exported_symbols)


def test_windows_needs_only_what_windows_10_has(library):
    binary = lief.parse(library("windows-x64", "win_amd64", "dll"))
    needed = {name.lower() for name in binary.libraries if not name.startswith("api-ms-win-crt-")}

    assert needed <= {"kernel32.dll", "advapi32.dll", "ntdll.dll"}
    assert_only_ours_are_exported(function.name for function in binary.exported_functions)


def test_macos_needs_only_the_system_library_of_version_12(library):
    binary = lief.parse(library("macos-arm64", "macosx_12_0_arm64", "dylib"))
    needed = [each.name for each in binary.libraries if each.command != lief.MachO.LoadCommand.TYPE.ID_DYLIB]

    assert binary.header.cpu_type == lief.MachO.Header.CPU_TYPE.ARM64
    assert needed == ["/usr/lib/libSystem.B.dylib"] and binary.build_version.minos[0] <= 12
    # Operators new and delete are weak, so the system's own replace them. The rest is the linker's.
    names = (symbol.name for symbol in binary.exported_symbols)
    assert_only_ours_are_exported(
        name[1:] for name in names if not name.startswith(("__Zn", "__Zd", "___dso", "__mh_"))
    )


def test_the_macos_signature_covers_the_file_as_it_is(library):
    """Apple silicon kills a process that runs a page whose hash is not in the signature."""
    path = Path(library("macos-arm64", "macosx_12_0_arm64", "dylib"))
    data, start = path.read_bytes(), lief.parse(path).code_signature.data_offset
    directory = start + struct.unpack_from(">I", data, start + 16)[0]
    magic, flags, hashes, count, limit, kind, page_bits = struct.unpack_from(">I8xII8xIIxBxB", data, directory)
    pages = [data[place : min(place + 2**page_bits, limit)] for place in range(0, limit, 2**page_bits)]

    assert (magic, kind, limit, count) == (0xFADE0C02, 2, start, len(pages)) and flags & 2  # SHA-256, and ad hoc.
    assert data[directory + hashes :].startswith(b"".join(hashlib.sha256(page).digest() for page in pages))

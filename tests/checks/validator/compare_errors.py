"""Compare the status codes and VUIDs of two SPIRV-Tools C libraries on the recorded invalid modules.

Usage: compare_errors.py ARCHIVE LIBRARY PEER_LIBRARY NEWER_VUIDS
"""

import ctypes
import lzma
import re
import sys
from pathlib import Path

MIN_STATUS_AGREEMENT = 0.99
MIN_VUID_AGREEMENT = 0.98


class Diagnostic(ctypes.Structure):
    _fields_ = (("position", ctypes.c_size_t * 3), ("error", ctypes.c_char_p))


def validate_modules(path: str, modules: list[tuple[int, bytes]]) -> list[tuple[int, str | None]]:
    """Return the status code and the first VUID that the library at `path` gives for each module."""
    library = ctypes.CDLL(str(Path(path).resolve()))
    library.spvContextCreate.restype = ctypes.c_void_p
    library.spvValidateBinary.argtypes = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_void_p]
    contexts = {env: library.spvContextCreate(env) for env in {env for env, _ in modules}}
    results: list[tuple[int, str | None]] = []
    for env, module in modules:
        diagnostic = ctypes.POINTER(Diagnostic)()
        status = library.spvValidateBinary(contexts[env], module, len(module) // 4, ctypes.byref(diagnostic))
        match = re.search(rb"VUID-([\w-]+)", diagnostic.contents.error if diagnostic else b"")
        results.append((status, match[1].decode() if match else None))
        library.spvDiagnosticDestroy(diagnostic)
    return results


def main() -> int:
    archive, library, peer_library, newer_vuids = sys.argv[1:]
    rows = (line.split(" ") for line in lzma.decompress(Path(archive).read_bytes()).decode().splitlines())
    modules = [(int(env), bytes.fromhex(digits)) for _, env, verdict, digits in rows if verdict != "valid"]
    results = zip(validate_modules(library, modules), validate_modules(peer_library, modules), strict=True)
    pairs = [(actual, expected) for actual, expected in results if actual[0] != 0]
    status_agreement = sum(actual[0] == expected[0] for actual, expected in pairs) / len(pairs)
    vuids = [(actual[1], expected[1]) for actual, expected in pairs if expected[1]]
    agreed_vuids = [actual for actual, expected in vuids if actual == expected]
    vuid_agreement = len(agreed_vuids) / len(vuids)
    print(f"same status: {status_agreement:.2%} of {len(pairs)}; same VUID: {vuid_agreement:.2%} of {len(vuids)}")
    unconfirmed = [vuid for vuid in Path(newer_vuids).read_text().split() if vuid not in agreed_vuids]
    for vuid in unconfirmed:
        print(f"{vuid} is neither in the registry nor printed by both libraries")
    return int(status_agreement < MIN_STATUS_AGREEMENT or vuid_agreement < MIN_VUID_AGREEMENT or bool(unconfirmed))


if __name__ == "__main__":
    sys.exit(main())

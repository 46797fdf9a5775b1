"""The process that converts one file. It confines itself for good, and then loads LibreOffice.

It is run as a script, and uses only the standard library: confinement applies to one thread and
those that it starts, so nothing may have started another. LibreOffice is loaded as a library
(LibreOfficeKit) because the `soffice` program cannot start without a socket.

    confined.py LIBRARY MEMORY_BYTES [DOCUMENT]

The working folder is the only one that it can write to. Without a document, it only checks that
it can be confined.
"""

import ctypes
import errno
import os
import resource
import signal
import struct
import sys
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_long, c_uint32, c_void_p
from pathlib import Path

RESULT = "converted.pdf"
PROFILE = "profile"
EXIT_UNCONFINED, EXIT_NOT_LOADED = 3, 4

_READABLE = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/dev/urandom"),
    *("/etc/libreoffice", "/usr/share/libreoffice", "/var/lib/libreoffice"),
    *("/var/spool/libreoffice", "/usr/share/liblangtag", "/usr/share/hyphen"),
    *("/etc/fonts", "/usr/share/fontconfig", "/var/cache/fontconfig"),
    *("/usr/share/fonts", "/usr/local/share/fonts", "/usr/share/zoneinfo"),
)
"""Libraries, LibreOffice's own data and fonts, wherever they exist."""
_FORBIDDEN_CALLS = (
    *("socket", "connect", "io_uring_setup"),
    *("execve", "execveat", "setsid", "setpgid", "unshare"),
    *("kill", "tkill", "pidfd_send_signal", "rt_sigqueueinfo", "ptrace"),
    "truncate",  # Landlock covers it only from Linux 6.2.
)

# From <linux/prctl.h>, <linux/landlock.h> and <seccomp.h>; the same on x86-64 and ARM64.
_SET_PDEATHSIG, _SET_NO_NEW_PRIVS = 1, 38
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH = 1, 1
_READ_FILE, _READ_DIR, _REFER = 1 << 2, 1 << 3, 1 << 13
_FIRST_VERSION_ACCESS = _REFER - 1
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000

_libc = ctypes.CDLL(None, use_errno=True)


def _syscall(*arguments: int | bytes | None) -> int:
    result: int = _libc.syscall(*(c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(f"Landlock, of Linux 5.13 and later: {os.strerror(ctypes.get_errno())}")
    return result


def _limit_files(program: Path) -> None:
    version = _syscall(_CREATE_RULESET, None, 0, _ASK_VERSION)
    everything = _FIRST_VERSION_ACCESS | (_REFER if version > 1 else 0)
    handled = struct.pack("=Q", everything)
    rules = _syscall(_CREATE_RULESET, handled, len(handled), 0)
    granted = {Path.cwd(): everything}
    for path in filter(Path.exists, [program.parent, *map(Path, _READABLE)]):
        granted[path] = _READ_FILE | (_READ_DIR if path.is_dir() else 0)
    for path, access in granted.items():
        descriptor = os.open(path, os.O_PATH)
        _syscall(_ADD_RULE, rules, _PATH_BENEATH, struct.pack("=Qi", access, descriptor), 0)
        os.close(descriptor)
    _syscall(_RESTRICT_SELF, rules, 0)


def _forbid_calls() -> None:
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = c_void_p
    rules = c_void_p(seccomp.seccomp_init(c_uint32(_ALLOW)))
    refusal = c_uint32(_FAIL_WITH | errno.EACCES)
    for name in _FORBIDDEN_CALLS:
        number = seccomp.seccomp_syscall_resolve_name(name.encode())
        if seccomp.seccomp_rule_add_array(rules, refusal, number, 0, None):
            raise OSError(f"libseccomp cannot forbid {name}")
    if seccomp.seccomp_load(rules):
        raise OSError("the kernel refuses a seccomp filter")


def confine(program: Path, memory: int) -> None:
    """No network, no other program, no file but LibreOffice's own and the working folder's."""
    _libc.prctl(_SET_PDEATHSIG, signal.SIGKILL)
    _libc.prctl(_SET_NO_NEW_PRIVS, *map(c_long, (1, 0, 0, 0)))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold the document.
    for limit in (resource.RLIMIT_DATA, resource.RLIMIT_FSIZE):
        resource.setrlimit(limit, (memory, memory))
    _forbid_calls()
    _limit_files(program)


# The leading members of the two classes in <LibreOfficeKit/LibreOfficeKit.h>.
class _Kit(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("destroy", c_void_p),
        ("load", c_void_p),
        ("error", c_void_p),
        ("load_with_options", CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_char_p)),
    )


class _KitDocument(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("destroy", c_void_p),
        ("save_as", CFUNCTYPE(c_int, c_void_p, c_char_p, c_char_p, c_char_p)),
    )


def _convert(library: Path, folder_url: str, name: str) -> int:
    start = ctypes.CDLL(str(library)).libreofficekit_hook_2
    start.restype = c_void_p
    kit = start(bytes(library.parent), f"{folder_url}/{PROFILE}".encode())
    office = ctypes.cast(kit, POINTER(POINTER(_Kit)))[0][0]
    # In a batch, every question is answered with no: to update links, to run macros, to repair.
    document = office.load_with_options(kit, f"{folder_url}/{name}".encode(), b"Batch=true")
    if not document:
        return EXIT_NOT_LOADED
    methods = ctypes.cast(document, POINTER(POINTER(_KitDocument)))[0][0]
    return 0 if methods.save_as(document, f"{folder_url}/{RESULT}".encode(), b"pdf", None) else 1


def main(library: str, memory: str, name: str | None = None) -> int:
    folder_url = Path.cwd().as_uri()  # It may import a module, which is impossible once confined.
    try:
        confine(Path(library).parent, int(memory))
    except OSError as error:
        print(error, file=sys.stderr)
        return EXIT_UNCONFINED
    return _convert(Path(library), folder_url, name) if name else 0


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # LibreOffice's threads would not let it end by itself.

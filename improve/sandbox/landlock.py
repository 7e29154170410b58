"""Confines itself with Landlock, and then becomes a command. It runs as a program of its own:

    python -I -S -c SOURCE NETWORK read=PATH... write=PATH... -- COMMAND...

NETWORK is "open", "private" (a loopback of its own, which needs a user namespace) or "none".
It starts before every confined command, so it imports as little as it can.
"""

import ctypes
import os
import struct
import sys

# These system calls have the same numbers on every processor.
IO_URING_SETUP, CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 425, 444, 445, 446
# By processor: its name to seccomp, and its numbers for socket and truncate.
PROCESSORS = {"x86_64": (0xC000003E, 41, 76), "aarch64": (0xC00000B7, 198, 45)}

# Landlock's rights over files, and the version that brought each of the later ones.
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 2, 4, 8
FIRST_RIGHTS = (1 << 13) - 1
MOVE, TRUNCATE, UNIX_SOCKET = 1 << 13, 1 << 14, 1 << 16
SINCE = {MOVE: 2, TRUNCATE: 3, UNIX_SOCKET: 9}
RIGHTS_OF_A_FILE = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | UNIX_SOCKET
SCOPE_SIGNALS, SCOPES_SINCE = 2, 6
SCOPE_ABSTRACT_SOCKETS = 1

AF_UNIX, AF_INET, AF_INET6, AF_NETLINK = 1, 2, 10, 16
CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 22, 38
SIGPIPE, SIGXFSZ = 13, 25
CANNOT_CONFINE = 125  # the exit status

libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes | None) -> int:
    """Call the C library. Raises OSError."""
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(libc, function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def enter_private_network() -> None:
    user, group = os.geteuid(), os.getegid()
    call("unshare", CLONE_NEWUSER | CLONE_NEWNET)
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    set_flags, up, datagrams = 0x8914, 1, 2
    socket = call("socket", AF_INET, datagrams, 0)
    call("ioctl", socket, set_flags, struct.pack("16sH22x", b"lo", up))
    os.close(socket)


def restrict_files(rules: list[str], version: int, network: str) -> None:
    rights = FIRST_RIGHTS | sum(right for right, since in SINCE.items() if version >= since)
    scopes = SCOPE_SIGNALS | SCOPE_ABSTRACT_SOCKETS if version >= SCOPES_SINCE else 0
    rights &= ~READ_DIR  # tools list the folders above them, and names are no secrets
    if network == "open":
        rights &= ~UNIX_SOCKET
        scopes &= ~SCOPE_ABSTRACT_SOCKETS
    attributes = struct.pack("QQQ", rights, 0, scopes)
    ruleset = call("syscall", CREATE_RULESET, attributes, len(attributes), 0)

    def allow(path: str, allowed: int) -> None:
        try:
            descriptor = os.open(path, os.O_PATH)
        except OSError:  # it has gone, or is none of the user's
            return
        if not os.path.isdir(path):
            allowed &= RIGHTS_OF_A_FILE
        call("syscall", ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, descriptor), 0)
        os.close(descriptor)

    for rule in rules:
        kind, _, path = rule.partition("=")
        allow(path, rights if kind == "write" else EXECUTE | READ_FILE)
    for stream in ("/dev/stdin", "/dev/stdout", "/dev/stderr"):
        if os.path.isfile(stream):
            allow(stream, rights)
    call("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def restrict_sockets(families: list[int] | None, version: int) -> None:
    """Have seccomp refuse what Landlock cannot: sockets of other families, unless that is None."""
    processor, socket, truncate = PROCESSORS[os.uname().machine]
    load, if_equal, if_at_least, answer = 0x20, 0x15, 0x35, 0x06
    allow, refuse = (answer, 0, 0, 0x7FFF0000), (answer, 0, 0, 0x50000 | 13)  # with EACCES
    # Each line is an operation, the lines to skip if it is true and if it is false, and its value.
    lines = [(load, 0, 0, 4), (if_equal, 1, 0, processor), refuse]
    lines += [(load, 0, 0, 0), (if_at_least, 0, 1, 0x40000000), refuse]  # the x32 calls
    lines += [(if_equal, 0, 1, IO_URING_SETUP), refuse]  # which could make sockets unseen
    if version < SINCE[TRUNCATE]:
        lines += [(if_equal, 0, 1, truncate), refuse]
    lines += [(if_equal, 1, 0, socket), allow, (load, 0, 0, 16)]
    for family in families or ():
        lines += [(if_equal, 0, 1, family), allow]
    lines.append(allow if families is None else refuse)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in lines))
    call("prctl", PR_SET_SECCOMP, 2, struct.pack("HP", len(lines), ctypes.addressof(code)), 0, 0)


def confine(network: str, rules: list[str]) -> None:
    version = call("syscall", CREATE_RULESET, None, 0, 1)
    families = [AF_NETLINK]
    if version >= SINCE[UNIX_SOCKET]:  # before that, Docker's socket would be within reach
        families.append(AF_UNIX)
    if network == "private":
        enter_private_network()
        families += [AF_INET, AF_INET6]
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    restrict_files(rules, version, network)
    restrict_sockets(None if network == "open" else families, version)
    call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))  # root keeps no powers


def main() -> None:
    end = sys.argv.index("--")
    try:
        confine(sys.argv[1], sys.argv[2:end])
    except (OSError, KeyError) as error:
        print(f"the sandbox could not start ({error})", file=sys.stderr)
        sys.exit(CANNOT_CONFINE)
    for ignored_by_python in (SIGPIPE, SIGXFSZ):
        libc.signal(ignored_by_python, None)
    os.execv(sys.argv[end + 1], sys.argv[end + 1 :])


if __name__ == "__main__":
    main()

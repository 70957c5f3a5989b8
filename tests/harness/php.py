"""The builds of PHP that are tested, as commands and as FastCGI servers."""

import shutil
import socket
import struct
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from harness import conda, debian, processes
from harness.commands import TIMEOUT_S, Argument, wait_until
from harness.workloads import SOURCES

# How tests/workloads/php is built: the frames that lead to TOTAL, with their percents.
CART, TOUR = "src/Cart.php!App\\", "src/Tour.php!App\\"
TOTAL = f"{CART}Cart::total"
CALLERS: dict[Sequence[str], float] = {
    (f"{CART}Cart::sort", "php!usort", f"{CART}Cart::compare"): 50,
    (f"{CART}Cart::price", "php!array_map", f"{CART}Cart::{{closure}}"): 30,
    (f"{CART}Cart::import", "php!xml_parse", f"{CART}Cart::read"): 20,
}

_OPCACHE = {"opcache.enable": "1", "opcache.enable_cli": "1", "opcache.file_update_protection": "0"}
_JIT = {**_OPCACHE, "opcache.jit_buffer_size": "32M"}
MODES = {
    "plain": {"opcache.enable": "0"},
    "opcache": {**_OPCACHE, "opcache.jit": "disable"},
    "tracing-jit": {**_JIT, "opcache.jit": "tracing"},
    "function-jit": {**_JIT, "opcache.jit": "function"},
}
_DEBIAN_SUITES = {"8.2": "", "8.4": "trixie"}
# What another suite's PHP needs to run, without the host's /usr.
_TRIXIE_LIBRARIES = (
    "libc6 libacl1 libapparmor1 libargon2-1 libcap2 libgcc-s1 liblzma5 libpcre2-8-0 libsodium23 libssl3t64 "
    "libsystemd0 libxml2 libzstd1 zlib1g tzdata"
)


@dataclass(frozen=True)
class Php:
    """Debian's are stripped, and have FPM. Those of conda-forge have the FastCGI server php-cgi."""

    version: str
    mode: str = "plain"

    def __str__(self) -> str:
        return f"{self.version}-{self.mode}"

    @property
    def is_debian(self) -> bool:
        return self.version in _DEBIAN_SUITES

    @property
    def prefix(self) -> Path:
        if not self.is_debian:
            return conda.prefix("php", self.version)
        suite = _DEBIAN_SUITES[self.version]
        parts = [f"php{self.version}-{part}" for part in ("cli", "fpm", "opcache", "common", "xml", "dev")]
        others = _TRIXIE_LIBRARIES.split() if suite else [f"libphp{self.version}-embed"]
        return debian.root(*parts, *others, suite=suite) / "usr"

    @property
    def headers(self) -> Path:
        return next(self.prefix.glob("include/php/2*")) if self.is_debian else self.prefix / "include/php"

    def command(self, *arguments: Argument, program: str = "bin/php") -> list[str]:
        """Another suite's runs in a container, with that suite's libraries as its /usr."""
        in_container = bool(_DEBIAN_SUITES.get(self.version))
        prefix = Path("/usr") if in_container else self.prefix
        settings = dict(MODES[self.mode])
        for key, name in (("zend_extension", "opcache"), ("extension", "xml")):
            for library in self.prefix.glob(f"lib/php/**/{name}.so"):
                settings[key] = str(prefix / library.relative_to(self.prefix))

        enter = ("unshare", "--mount", "sh", "-c", 'mount --bind "$0" /usr && exec "$@"', self.prefix)
        path = prefix / (program + (self.version if self.is_debian else ""))
        flags = [word for key, value in settings.items() for word in ("-d", f"{key}={value}")]
        return [str(word) for word in (*(enter if in_container else ()), path, "-n", *flags, *arguments)]


BUILDS = [
    Php(version, mode)
    for version in ("7.4", "8.0", "8.1", "8.2", "8.4", "8.5")
    for mode in MODES
    if version != "7.4" or "jit" not in mode
]


def params(*by_default: Php) -> list[Any]:
    """All builds and modes; the others run only with --matrix."""
    return [
        pytest.param(php, id=str(php), marks=() if php in by_default else pytest.mark.matrix)
        for php in BUILDS
    ]


def deploy(folder: Path) -> Path:
    return Path(shutil.copytree(SOURCES / "php", folder / "shop"))


_BEGIN_REQUEST, _END_REQUEST, _PARAMETERS, _INPUT, _OUTPUT = 1, 3, 4, 5, 6
_HEADER = struct.Struct(">BBHHBx")


def _record(kind: int, content: bytes = b"") -> bytes:
    return _HEADER.pack(1, kind, 1, len(content), 0) + content


class Server:
    """A master with its workers, inside a `with` block. A worker is replaced after `max_requests`."""

    def __init__(
        self,
        php: Php,
        folder: Path,
        *flags: Argument,
        workers: int = 2,
        max_requests: int = 0,
        user: str = "nobody",
    ) -> None:
        self._socket = folder / "fastcgi"
        if php.is_debian:
            config = folder / "fpm.conf"
            config.write_text(
                f"error_log = {folder}/fpm.log\n[www]\nuser = {user}\ngroup = nogroup\n"
                f"listen = {self._socket}\npm = static\n"
                f"pm.max_children = {workers}\npm.max_requests = {max_requests}\n"
            )
            command = php.command(
                *flags, "--nodaemonize", "-R", "--fpm-config", config, program="sbin/php-fpm"
            )
        else:
            settings = (f"PHP_FCGI_CHILDREN={workers}", f"PHP_FCGI_MAX_REQUESTS={max_requests}")
            command = ["env", *settings, *php.command(*flags, "-b", self._socket, program="bin/php-cgi")]
        # It signals its whole group. In a session of its own, no daemon's priority would count against it.
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)
        self._worker_count = workers

    def __enter__(self) -> "Server":
        def is_up() -> bool:
            assert self._process.poll() is None, "the server ended as it started"
            return self._socket.exists() and len(self.pids) > self._worker_count

        try:
            wait_until(is_up, "the server's workers")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.wait(TIMEOUT_S)

    @property
    def pids(self) -> list[int]:
        return [self._process.pid, *processes.children(self._process.pid)]

    def get(self, script: Path, query: str = "", **variables: str) -> str:
        """Returns the page, less its headers."""
        variables |= {"REQUEST_METHOD": "GET", "SCRIPT_FILENAME": str(script), "QUERY_STRING": query}
        pairs = b"".join(
            struct.pack(">II", len(name) | 1 << 31, len(value) | 1 << 31) + f"{name}{value}".encode()
            for name, value in variables.items()
        )
        request = _record(_BEGIN_REQUEST, struct.pack(">H6x", 1)) + _record(_PARAMETERS, pairs)
        output, kind = b"", 0
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as reply:
            connection.settimeout(TIMEOUT_S)
            connection.connect(str(self._socket))
            connection.sendall(request + _record(_PARAMETERS) + _record(_INPUT))
            while kind != _END_REQUEST:
                _, kind, _, size, padding = _HEADER.unpack(reply.read(_HEADER.size))
                content = reply.read(size + padding)[:size]
                output += content if kind == _OUTPUT else b""
        return output.decode().partition("\r\n\r\n")[2]

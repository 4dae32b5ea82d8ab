"""The program of a child process: it builds one object, and calls its methods as its parent asks.

Usage: python -I serving.py SOCKET_FD PACKAGE=FILE... Each named package is lent from the parent's installation,
and nothing else of that is visible.
"""

import faulthandler
import signal
import socket
import sys
import traceback
from importlib.util import module_from_spec, spec_from_file_location
from pkgutil import resolve_name
from typing import Any


def _borrow(name: str, file: str) -> None:
    """Import a top-level package from its `__init__.py`, or a single module from its file."""
    spec = spec_from_file_location(name, file)
    assert spec and spec.loader
    sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


def main(socket_fd: int, packages: dict[str, str]) -> None:
    """Answer until the parent closes the socket. The first request names the class, and the others a method."""
    # A service manager signals every process at once, and a job needs its children until it has saved its state.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    faulthandler.enable()
    _borrow("pacact_engine", packages.pop("pacact_engine"))
    from pacact_engine.isolation.channel import Channel

    connection = socket.socket(fileno=socket_fd)
    connection.set_inheritable(False)
    channel = Channel(connection)
    served: Any = None
    while True:
        try:
            name, arguments = channel.receive()
        except EOFError:
            return
        try:
            if served is None:
                for package, file in packages.items():
                    _borrow(package, file)
                served = resolve_name(name)(**arguments)
                channel.send({"value": None})
            else:
                channel.send({"value": getattr(served, name)(**arguments)})
        except Exception as error:
            traceback.print_exc()
            channel.send({"error": f"{type(error).__name__}: {error}"})


if __name__ == "__main__":
    main(int(sys.argv[1]), dict(argument.split("=", 1) for argument in sys.argv[2:]))

"""Opening the socket that the HTTP server or the viewer listens on."""

import socket

from ..api import RethreadError


def listen(address: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as error:
        raise RethreadError(f"Cannot listen: {error.strerror}. Check the address, or choose another --port.") from error
    # asyncio sets this only on sockets that it made, and without it each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

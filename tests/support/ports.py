"""Loopback ports for the servers that tests start."""

import atexit
import socket


def reserve_port():
    """A port that the kernel gives to nobody else while this process lives.

    A server takes seconds to start, and some are restarted. If the port were free meanwhile,
    another server or an outgoing connection could get it. The holder does not listen, so Linux
    refuses connections to it, and lets a server that sets SO_REUSEADDR listen there.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
    holder.bind(("127.0.0.1", 0))
    atexit.register(holder.close)
    return holder.getsockname()[1]

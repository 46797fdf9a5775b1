"""Messages between the service and its own workers, over a blocking socket.

Pixels travel beside the pickle, each buffer in one system call, so the receiver copies nothing
while it holds the GIL, and no shared memory is needed.
"""

import io
import mmap
import pickle
import socket
import struct
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from operator import attrgetter
from typing import Any

from PIL import Image

LENGTH = struct.Struct("!Q")
OWN_MAPPING_BYTES = 1 << 20
PLAIN_MODES = ("RGB", "L")

Message = list[bytes | memoryview]


class Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Image.Image) and value.mode in PLAIN_MODES:
            return Image.frombytes, (value.mode, value.size, pickle.PickleBuffer(value.tobytes()))
        kind: type = type(value)
        if arguments := _arguments_of(kind):
            return kind, arguments(value)
        return NotImplemented


@cache
def _arguments_of(kind: type) -> Callable[[Any], tuple[Any, ...]] | None:
    """Plain records, such as a page's words, are quicker made again than restored slot by slot."""
    if not is_dataclass(kind) or "__slots__" not in vars(kind) or hasattr(kind, "__post_init__"):
        return None
    names = tuple(each.name for each in fields(kind) if each.init and not each.kw_only)
    return attrgetter(*names) if len(names) == len(fields(kind)) > 1 else None


def encode(value: Any) -> Message:
    stream = io.BytesIO()
    buffers: list[pickle.PickleBuffer] = []
    Pickler(stream, protocol=5, buffer_callback=buffers.append).dump(value)
    return [stream.getvalue(), *(buffer.raw() for buffer in buffers)]


def decode(message: Message) -> Any:
    return pickle.loads(message[0], buffers=message[1:])  # noqa: S301  (both ends are ours)


def send(connection: socket.socket, message: Message) -> None:
    lengths = [len(message), *map(len, message)]
    for part in (b"".join(map(LENGTH.pack, lengths)), *message):
        connection.sendall(part)


def receive(connection: socket.socket) -> Message:
    """Raises EOFError once the other end is gone."""
    (count,) = LENGTH.unpack(_read(connection, LENGTH.size))
    lengths = LENGTH.iter_unpack(_read(connection, count * LENGTH.size))
    return [_read(connection, length) for (length,) in lengths]


def _read(connection: socket.socket, length: int) -> memoryview:
    # A mapping goes back to the system when the page is done; malloc would keep it, per thread.
    large = length >= OWN_MAPPING_BYTES
    view = memoryview(mmap.mmap(-1, length, mmap.MAP_PRIVATE) if large else bytearray(length))
    filled = 0
    while filled < length:
        received = connection.recv_into(view[filled:], 0, socket.MSG_WAITALL)
        if not received:
            raise EOFError
        filled += received
    return view

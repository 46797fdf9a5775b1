"""Requests that a well-behaved client library will not make: half sent, or never read."""

import http.client
import json
import socket

from tests.support.servers import PATIENCE


def connect(client, receive_buffer=None):
    """A small `receive_buffer` leaves most of an unread reply with the service."""
    connection = socket.socket()
    connection.settimeout(PATIENCE)
    if receive_buffer:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    connection.connect(("127.0.0.1", client.base_url.port))
    return connection


def begin_post(client, target="/ocr", body=b"", headers=None, receive_buffer=None):
    """A socket on which a POST has been sent up to the end of `body`."""
    headers = {"Host": "localhost"} | (
        {"Content-Length": len(body)} if headers is None else headers
    )
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    connection = connect(client, receive_buffer)
    connection.sendall(f"POST {target} HTTP/1.1\r\n{head}\r\n".encode() + body)
    return connection


def json_reply(connection):
    with connection, http.client.HTTPResponse(connection) as reply:
        reply.begin()
        return reply.status, json.loads(reply.read())

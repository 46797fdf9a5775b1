"""Requests that a well-behaved client library will not make: half sent, or never read."""

import http.client
import json
import socket

from tests.support.servers import PATIENCE


def begin_post(client, target="/ocr", body=b"", headers=None):
    """A socket on which a POST has been sent up to the end of `body`."""
    headers = {"Host": "localhost"} | (
        {"Content-Length": len(body)} if headers is None else headers
    )
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), PATIENCE)
    connection.sendall(f"POST {target} HTTP/1.1\r\n{head}\r\n".encode() + body)
    return connection


def json_reply(connection):
    with connection, http.client.HTTPResponse(connection) as reply:
        reply.begin()
        return reply.status, json.loads(reply.read())

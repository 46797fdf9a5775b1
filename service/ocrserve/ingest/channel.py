"""The former home of `ocrserve.workers.channel`."""

from ocrserve.workers.channel import Message, decode, encode, receive, send

__all__ = ["Message", "decode", "encode", "receive", "send"]

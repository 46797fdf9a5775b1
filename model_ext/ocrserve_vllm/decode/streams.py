"""Runs the encoder of the next pages beside the decoding of the earlier ones.

vLLM queues a step while the one before it still runs. On a stream of its own, the encoder starts
at once, and takes the processors that the decoder leaves free.
"""

from collections.abc import Callable
from typing import Any

import torch

Encode = Callable[[Any], list[torch.Tensor]]

DECODER_PRIORITY = -1
"""Above the encoder's: a decoder's kernel that waits leaves the memory idle."""


def decoder_stream() -> torch.cuda.Stream:
    """Also for capturing: a graph's kernels keep the priority of the stream that captured them."""
    return torch.cuda.Stream(priority=DECODER_PRIORITY)


def beside_decoder(encode: Encode) -> Encode:
    """`encode` copies pages to the device and embeds them. It must read nothing of the decoder's.

    From here on, this thread works on a decoder's stream.
    """
    torch.cuda.synchronize()
    torch.cuda.set_stream(decoder_stream())
    own = torch.cuda.Stream()

    def encode_beside(pages: Any) -> list[torch.Tensor]:
        decoder = torch.cuda.current_stream()
        with torch.cuda.stream(own):
            embeddings = encode(pages)
        decoder.wait_stream(own)
        for each in embeddings:
            # The host frees it before the device has read it.
            each.record_stream(decoder)
        return embeddings

    return encode_beside

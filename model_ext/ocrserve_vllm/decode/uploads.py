"""Copies a step's pixels to the device while the step before it runs. vLLM does it in between."""

from collections.abc import Sequence
from typing import Any

import torch
from vllm.multimodal.utils import group_and_batch_mm_kwargs
from vllm.utils.jsontree import json_iter_leaves
from vllm.utils.torch_utils import PIN_MEMORY, current_stream


class UploadingEncoder:
    """In place of the `execute_mm_encoder` of vLLM's newer runner."""

    def __init__(self, model: Any, device: torch.device) -> None:
        self._model, self._device = model, device
        self._copies = torch.cuda.Stream(device)

    def __call__(self, items: Sequence[Any]) -> list[torch.Tensor]:
        main = current_stream()
        with torch.cuda.stream(self._copies):
            groups = group_and_batch_mm_kwargs(items, device=self._device, pin_memory=PIN_MEMORY)
            batches = [batch for _, _, batch in groups]
        main.wait_stream(self._copies)
        for value in json_iter_leaves(batches):
            if isinstance(value, torch.Tensor) and value.is_cuda:
                value.record_stream(main)  # Or the next step's pixels could take its memory.
        return [page for batch in batches for page in self._model.embed_multimodal(**batch)]

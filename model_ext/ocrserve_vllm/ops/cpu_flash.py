"""Flash attention in bfloat16 on x86, by the kernel that vLLM ships for its MLA decoders.

On AMD's CPUs torch's own kernel gains nothing from bfloat16, and takes about three times as long.
Both keep the scores in float32.
"""

import torch
from torch import Tensor


def is_available(dtype: torch.dtype) -> bool:
    """Only vLLM's build for CPUs with AVX512-BF16 has the kernel, and not in every release."""
    if dtype != torch.bfloat16:
        return False
    from vllm.platforms import current_platform

    current_platform.import_kernels()
    return hasattr(torch.ops._C, "extend_attention_cpu")


def attend(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    """Without a mask. Each is (batch, tokens, heads, size); the value's size may be another."""
    batch, tokens, heads, _ = query.shape
    out = value.new_empty(batch * tokens, heads, value.shape[-1])
    places, lengths = torch.arange(batch * tokens).view(batch, tokens), torch.full((batch,), tokens)
    torch.ops._C.extend_attention_cpu(
        q_extend=query.flatten(0, 1),
        k_extend=None,
        v_extend=None,
        o_extend=out,
        k_buffer=key.flatten(0, 1),
        v_buffer=value.flatten(0, 1),
        req_to_token=places,
        req_pool_indices=torch.arange(batch),
        seq_lens=lengths,
        extend_seq_lens=lengths,
        extend_start_loc=places[:, 0].contiguous(),
        max_len_extend=tokens,
        sm_scale=scale,
        logit_cap=0.0,
        is_cross_attn=True,  # Every query then sees every cached key.
        sliding_window_size=0,
        encoder_lens=lengths,
        sinks=None,
    )
    return out.unflatten(0, (batch, tokens))

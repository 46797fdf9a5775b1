"""A double of `torch_npu` on CPU tensors, written from the documentation in its 2.10 wheel.

It keeps the documented signatures, defaults, mask polarity and limits of each chip, and raises
where the documentation says that a call is not supported.
"""

from collections import Counter
from types import SimpleNamespace

import torch

INT_MAX = 2147483647
CHIPS = {"A2": "Ascend910B3", "A3": "Ascend910_9391", "310P": "Ascend310P3", "950": "Ascend950PR"}


def require(condition, message):
    if not condition:
        raise RuntimeError(f"torch_npu: {message}")


class TorchNpu:
    def __init__(self, chip, allow_float32=False):
        """`allow_float32` lifts the limit on formats alone, for a comparison without rounding."""
        self.chip = chip
        self.dtypes = {torch.float16} | (set() if chip == "310P" else {torch.bfloat16})
        self.dtypes |= {torch.float32} if allow_float32 else set()
        self.npu = SimpleNamespace(get_device_name=lambda device_name=None: CHIPS[chip])
        self.calls = Counter()
        self.largest_bias = 0

    def npu_prompt_flash_attention(
        self, query, key, value, *, pse_shift=None, padding_mask=None, atten_mask=None,
        num_heads=1, scale_value=1.0, pre_tokens=INT_MAX, next_tokens=0, input_layout="BSH",
        num_key_value_heads=0, sparse_mode=0,
    ):  # fmt: skip
        require(self.chip != "950", "no prompt flash attention on this chip")
        if self.chip == "310P":
            require(pse_shift is None, "pse_shift is not supported")
            require(num_key_value_heads == 0, "num_key_value_heads must be 0")
            require(sparse_mode == 0, "sparse_mode must be 0")
            require(pre_tokens == INT_MAX and next_tokens in (0, INT_MAX), "unsupported band")
            require(len(query) <= 128, "B is at most 128")
        self.calls["prompt"] += 1
        return self._attention(
            query, key, value, pse_shift, atten_mask, num_heads, scale_value,
            pre_tokens, next_tokens, input_layout, num_key_value_heads, sparse_mode,
        )  # fmt: skip

    def npu_fused_infer_attention_score(
        self, query, key, value, *, pse_shift=None, atten_mask=None, num_heads=1, scale=1.0,
        pre_tokens=INT_MAX, next_tokens=INT_MAX, input_layout="BSH", num_key_value_heads=0,
        sparse_mode=0,
    ):  # fmt: skip
        require(self.chip != "310P", "no fused infer attention on this chip")
        self.calls["infer"] += 1
        out = self._attention(
            query, key, value, pse_shift, atten_mask, num_heads, scale,
            pre_tokens, next_tokens, input_layout, num_key_value_heads, sparse_mode,
        )  # fmt: skip
        return out, torch.zeros(1)

    def npu_rms_norm(self, x, gamma, epsilon=1e-6):
        require(2 <= x.ndim <= 8 and gamma.dtype == x.dtype, "bad input")
        reverse_rms = (x.float().pow(2).mean(-1, keepdim=True) + epsilon) ** -0.5
        return (x * reverse_rms * gamma).to(x.dtype), reverse_rms

    def npu_swiglu(self, x, dim=-1):
        require(self.chip != "310P", "no swiglu on this chip")
        a, b = x.float().chunk(2, dim)
        return (a * a.sigmoid() * b).to(x.dtype)

    def _attention(
        self, query, key, value, pse_shift, mask, heads, scale,
        before, after, layout, kv_heads, mode,
    ):  # fmt: skip
        for tensor in (query, key, value, pse_shift, mask):
            require(tensor is None or tensor.is_contiguous(), "tensors must be contiguous")
        require(query.dtype in self.dtypes, f"{query.dtype} is not supported")
        require(query.dtype == key.dtype == value.dtype, "q, k and v must have one dtype")
        kv_heads = kv_heads or heads
        require(heads <= 256 and heads % kv_heads == 0 and heads // kv_heads <= 64, "bad heads")
        q, k, v = (
            _as_bnsd(tensor, layout, count).float()
            for tensor, count in ((query, heads), (key, kv_heads), (value, kv_heads))
        )
        batch, _, rows, size = q.shape
        columns = k.shape[2]
        require(k.shape == v.shape and k.shape[::3] == (batch, size), "k and v must match q")
        require(batch <= 65536 and size <= 512 and size % 16 == 0, "B or D out of range")

        k, v = (tensor.repeat_interleave(heads // kv_heads, dim=1) for tensor in (k, v))
        added = None
        if pse_shift is not None:
            require(pse_shift.dtype == query.dtype, "pse_shift must have the query's dtype")
            shapes = [(count, heads, rows, columns) for count in (1, batch)]
            require(pse_shift.shape in shapes, "pse_shift must be (B or 1, N, Q_S, KV_S)")
            self.largest_bias = max(self.largest_bias, pse_shift.numel())
            added = pse_shift.float()
        hidden = _hidden(mask, mode, before, after, batch, rows, columns)
        if hidden is not None:
            added = torch.where(hidden, -torch.inf, 0.0 if added is None else added)
        # softmax(scale * QK + pse_shift) V
        out = torch.nn.functional.scaled_dot_product_attention(q, k, v, added, scale=scale)
        out = out if layout == "BNSD" else out.transpose(1, 2).reshape(query.shape)
        return out.to(query.dtype).contiguous()


def _as_bnsd(tensor, layout, heads):
    require(layout in ("BSH", "BSND", "BNSD"), f"unknown layout {layout}")
    require(tensor.ndim == len(layout), f"{layout} needs {len(layout)} axes")
    if layout == "BSH":
        tensor = tensor.unflatten(-1, (heads, -1))
    tensor = tensor if layout == "BNSD" else tensor.transpose(1, 2)
    require(tensor.shape[1] == heads, "the N axis must equal the number of heads")
    return tensor


def _hidden(mask, mode, before, after, batch, rows, columns):
    """True means masked. Mode 0 with a mask also keeps only a band around the diagonal."""
    require(mode in (0, 1), "modes 2 to 4 need the 2048 × 2048 triangle, which is not modelled")
    if mask is None:
        require(mode == 0, "allMask needs a mask")
        return None
    require(mask.dtype in (torch.bool, torch.int8, torch.uint8), "atten_mask must be boolean")
    leading = [(), (1,), (batch,), (1, 1), (batch, 1)]
    require(mask.shape in [(*axes, rows, columns) for axes in leading], "bad atten_mask shape")
    hidden = mask.bool().view(-1, 1, rows, columns)
    if mode == 0:
        ahead = torch.arange(columns) - torch.arange(rows)[:, None]
        hidden = hidden | (ahead > after) | (-ahead > before)
    return hidden

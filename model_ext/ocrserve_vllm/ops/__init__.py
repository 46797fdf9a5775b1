"""The encoder's fused ops: a plain reference for each, and faster forms per kind of device.

No fast form is trusted until it has matched the reference on the device that will run it.
"""

from ocrserve_vllm.ops.base import Ops
from ocrserve_vllm.ops.selection import OpCheck, check_ops, compute_dtype, select_ops

__all__ = ["OpCheck", "Ops", "check_ops", "compute_dtype", "select_ops"]

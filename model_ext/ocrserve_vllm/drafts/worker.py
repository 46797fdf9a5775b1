"""For vLLM's `worker_extension_cls`: lets the front end start drafting, and revise a script."""

from collections.abc import Sequence
from typing import Any

from vllm.logger import init_logger

from ocrserve_vllm.drafts.script import Scripts
from ocrserve_vllm.worker import KernelReport

logger = init_logger("vllm.ocrserve")

REVISIONS_A_REQUEST = 4
"""Revisions that are kept for each request that the engine holds: more may wait outside it."""

Refusal = tuple[str, bool]
"""Why drafts stay off, and whether that is a failure rather than a matter of settings."""


class DraftingWorker(KernelReport):
    vllm_config: Any
    _ocrserve_drafter: Any
    _ocrserve_restored_ban = False

    def ocrserve_start_drafts(self, number_tokens: Sequence[Sequence[int]]) -> Refusal | None:
        """Call this once, before any request."""
        config, runner = self.vllm_config, self.model_runner
        most_revisions = REVISIONS_A_REQUEST * config.scheduler_config.max_num_seqs
        scripts = Scripts(config.model_config.get_vocab_size(), number_tokens, most_revisions)
        try:
            if config.use_v2_model_runner:
                from ocrserve_vllm.drafts.runner import DraftRunner, obstacle

                if found := obstacle(runner):
                    return f"they do not work with {found}", False
                self._ocrserve_drafter = DraftRunner.adopt(runner, scripts)
            elif config.speculative_config is None:
                return "these settings make vLLM use its older model runner", False
            else:
                from ocrserve_vllm.drafts.host import HostDrafter, restore_ban

                restore_ban(runner)
                self._ocrserve_restored_ban = True
                self._ocrserve_drafter = HostDrafter(runner, scripts)
        except Exception as error:  # Whatever went wrong, plain decoding still works.
            logger.warning("Drafting did not start.", exc_info=True)
            return f"{type(error).__name__}: {error}", True
        return None

    def ocrserve_sampler_bans(self) -> bool:
        return self._ocrserve_restored_ban or super().ocrserve_sampler_bans()

    def ocrserve_revise_script(self, key: str, packed: bytes) -> None:
        self._ocrserve_drafter.revise(key, packed)

"""For vLLM's `worker_extension_cls`: lets the front end ask which kernels are active."""

from typing import Any


class KernelReport:
    """vLLM mixes this into its worker; call it with `collective_rpc("ocrserve_kernels")`."""

    model_runner: Any

    def ocrserve_kernels(self) -> list[dict[str, str | None]]:
        """One entry per op of the loaded model; none if the model is not this plugin's."""
        model = self.model_runner.get_model()
        if hasattr(model, "ensure_prepared"):
            model.ensure_prepared()
        encoder = [
            {"op": check.op, "backend": check.backend, "fallback_reason": check.fallback_reason}
            for check in getattr(model, "op_checks", ())
        ]
        return [*encoder, *getattr(model, "decode_kernels", ())]

    def ocrserve_sampler_bans(self) -> bool:
        """Whether the runner has taken the plugin's sampler, which applies the n-gram ban."""
        return hasattr(getattr(self.model_runner, "sampler", None), "bans")

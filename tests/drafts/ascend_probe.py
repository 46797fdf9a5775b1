"""Configures the real vllm-ascend with drafts, on a CPU: RELEASE_FOLDER MODEL_FOLDER RESULT."""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from ocrserve.engine.drafts import with_drafts
from ocrserve.engine.tuning import tune
from tests.ascend import probe


def main(release, model, result):
    (names := Path(model, "names.json")).write_text("[]")
    ascend = probe.Probe(release, model, names)
    with mock.patch.object(probe, "tune", lambda *given: with_drafts(tune(*given), "ascend")):
        ascend.configure()
    config = ascend.config

    import torch
    from vllm import SamplingParams
    from vllm.v1.sample.logits_processor import BatchUpdate, build_logitsprocs

    from ocrserve_vllm.drafts.host import restore_ban
    from ocrserve_vllm.repetition import BAN_KEY

    cpu, asked = torch.device("cpu"), config.model_config.logits_processors or ()
    processors = build_logitsprocs(config, cpu, False, False, asked)  # As the runner does.
    batch = SimpleNamespace(logitsprocs=processors)
    restore_ban(SimpleNamespace(vllm_config=config, device=cpu, input_batch=batch))
    ban = processors.non_argmax_invariant[-1]
    sampling = SamplingParams(extra_args={BAN_KEY: {"size": 3, "window": 10}})
    ban.update_state(BatchUpdate(1, [], [(0, sampling, [], probe.LOOP)], []))
    report = {
        "worker": config.parallel_config.worker_cls,
        "method": config.speculative_config.method,
        "drafted": config.speculative_config.num_speculative_tokens,
        "newer_runner": config.use_v2_model_runner,
        "asynchronous": config.scheduler_config.async_scheduling,
        "banned": ban.apply(torch.zeros(1, 8))[0].isinf().nonzero().flatten().tolist(),
    }
    Path(result).write_text(json.dumps(report))
    os._exit(0)  # The mocks cannot be shut down.


if __name__ == "__main__":
    main(*sys.argv[1:])

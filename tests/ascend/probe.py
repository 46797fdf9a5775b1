"""Takes one vllm-ascend release as far as a CPU can: RELEASE_FOLDER MODEL_FOLDER NAMES RESULT.

Its makers' own mocks stand in for the NPU. Each step's result, or its error, goes into RESULT.
"""

import json
import logging
import os
import sys
import traceback
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from PIL import Image

from ocrserve import logs
from ocrserve.cli.flags import settings_from
from ocrserve.dialects import DIALECTS
from ocrserve.engine import launch, preflight
from ocrserve.engine.base import Ban, Generation
from ocrserve.engine.tuning import tune
from ocrserve.engine.vllm_engine import VllmEngine
from ocrserve.errors import StartupError
from ocrserve.options import Mode
from ocrserve_vllm.preprocess import engine_input
from ocrserve_vllm.releases import installed
from ocrserve_vllm.standin.config import model_config

FLAGS = ("--load-format", "dummy", "--max-model-len", "8K", "-tp", "1")
LOOP, STUCK = [1, 2, 3, 1, 2], 3
LOG_LINE = "A line from vllm-ascend"


class Probe:
    def __init__(self, release, model, names):
        self.mocks, self.names = Path(release, "npu_mocks.py"), json.loads(Path(names).read_text())
        self.settings = settings_from(Namespace(model=model), FLAGS)

    def configure(self):
        logs.configure("json", "info")
        launch.set_environment(self.settings)
        # What follows applies the worker's patches, which the service's process never has.
        exec(self.mocks.read_text().partition("\nadapt_patch()")[0], {})
        settings = launch.with_flags(self.settings)
        plan = preflight.plan(settings, DIALECTS)
        tuning = tune(plan.device, plan.architecture, plan.extension)
        self.config = launch.configure(settings, plan, tuning, DIALECTS)
        from vllm_ascend.ascend_config import get_ascend_config

        return {
            "release": installed(),
            "device": self.config.device_config.device_type,
            "worker": self.config.parallel_config.worker_cls,
            "max_model_len": self.config.model_config.max_model_len,
            "weight_nz_mode": get_ascend_config().weight_nz_mode,
        }

    def without_extension(self):
        changes = {"extension": False, "engine_args": {"load_format": "dummy"}}
        try:
            preflight.plan(self.settings.model_copy(update=changes), DIALECTS)
        except StartupError as error:
            return {"refusal": str(error)}
        return {"refusal": ""}

    def render(self):
        from vllm.renderers import renderer_from_config

        renderer = renderer_from_config(self.config)
        engine = VllmEngine(self.settings, DIALECTS)
        engine._llm = SimpleNamespace(renderer=renderer)
        page = engine_input(Image.new("L", (1191, 1684), 255))
        generation = Generation(DIALECTS[preflight.OCR2].prompt(Mode.LAYOUT), page, ban=Ban(3, 10))
        self.sampling = engine._sampling(generation)
        prompts = [engine._prompt(generation, "1")]
        (prompt,) = renderer._mm_executor.submit(renderer.render_cmpl, prompts).result()
        (item,) = prompt["mm_kwargs"]["image"]
        tokens = prompt["prompt_token_ids"]
        text = renderer.tokenizer.decode(tokens, skip_special_tokens=False)
        return {"tokens": tokens, "text": text, "tiles": list(item["tiles"].data.shape)}

    def ban(self):
        """The tokens that the configured processor rules out, loaded as the runner loads it."""
        import torch

        names, logits = self.config.model_config.logits_processors, torch.zeros(1, 8)
        if installed() == "0.35":
            logits = self._ban_in_the_newer_runner(names, logits)
        else:
            from vllm.v1.sample.logits_processor import BatchUpdate, build_logitsprocs

            assert not self.config.use_v2_model_runner
            built = build_logitsprocs(self.config, torch.device("cpu"), False, False, names)
            processor = built.non_argmax_invariant[-1]
            processor.update_state(BatchUpdate(1, [], [(0, self.sampling, [], LOOP)], []))
            logits = processor.apply(logits)
        return logits[0].isinf().nonzero().flatten().tolist()

    def _ban_in_the_newer_runner(self, names, logits):
        import numpy as np
        import torch
        from vllm.v1.worker.gpu.sample.logits_processor import build_custom_logits_processors

        states = mock.Mock(max_num_reqs=2)
        states.all_token_ids.gpu = torch.tensor([[0] * len(LOOP), LOOP])
        states.prompt_len.gpu, states.total_len.gpu = torch.tensor([[0, 0], [0, len(LOOP)]])
        (processor,) = build_custom_logits_processors(self.config, states, False, names)
        assert processor.add_request(1, self.sampling)
        return processor.apply(logits, SimpleNamespace(idx_mapping_np=np.array([1])))

    def log(self):
        logger = logging.getLogger("vllm_ascend.probe")
        logger.warning(LOG_LINE)
        (file,) = (h for h in logger.parent.handlers if isinstance(h, logging.FileHandler))
        return {"most_bytes": file.maxBytes * (1 + file.backupCount)}

    def build(self):
        import torch
        from vllm.config import set_current_vllm_config
        from vllm.distributed import parallel_state
        from vllm.model_executor.model_loader.utils import initialize_model
        from vllm.utils.torch_utils import set_default_torch_dtype
        from vllm_ascend.distributed import parallel_state as ascend_state
        from vllm_ascend.utils import adapt_patch, register_ascend_customop

        from ocrserve_vllm.standin.weights import published_shapes

        adapt_patch()
        register_ascend_customop(self.config)
        alone = mock.MagicMock(world_size=1, rank=0, rank_in_group=0, ranks=[0])
        alone.is_first_rank = alone.is_last_rank = True
        alone.device_group.size.return_value, alone.device_group.rank.return_value = 1, 0
        for group in ("_WORLD", "_TP", "_PP", "_DP", "_EP", "_PCP", "_DCP"):
            setattr(parallel_state, group, alone)
        ascend_state._MC2 = alone
        torch.Tensor.npu = lambda tensor, *_, **__: tensor
        shapes = published_shapes("ocr2", model_config("ocr2", small=False))
        with ExitStack() as stack:
            stack.enter_context(set_current_vllm_config(self.config))
            stack.enter_context(set_default_torch_dtype(torch.bfloat16))
            stack.enter_context(torch.device("meta"))
            model = initialize_model(self.config)
            loaded = model.load_weights((name, torch.empty(shapes[name])) for name in self.names)
        return {
            "model": type(model).__module__,
            "layers": sorted({type(m).__name__ for m in model.language_model.modules()}),
            "unloaded": sorted({name for name, _ in model.named_parameters()} - loaded),
            "own_model_state": hasattr(model, "get_model_state_cls"),
        }


def main(release, model, names, result):
    probe, report = Probe(release, model, names), {}
    for step in (
        probe.configure,
        probe.without_extension,
        probe.render,
        probe.ban,
        probe.log,
        probe.build,
    ):
        try:
            report[step.__name__] = step()
        except Exception:
            report[step.__name__] = traceback.format_exc()
    Path(result).write_text(json.dumps(report))
    os._exit(0)  # The mocks cannot be shut down.


if __name__ == "__main__":
    main(*sys.argv[1:])

"""From a command line to vLLM's engine arguments, and from a started engine to its facts."""

import argparse
from types import SimpleNamespace as Space
from unittest import mock

import pytest

from ocrserve.cli.flags import add_settings, settings_from
from ocrserve.engine import launch, vllm_engine
from ocrserve.engine.base import Generation
from ocrserve.engine.preflight import IDEFICS3, OCR2, Plan
from ocrserve.engine.releases import BAN_PROCESSOR
from ocrserve.engine.tuning import tune
from ocrserve.errors import StartupError
from ocrserve.settings import Settings
from ocrserve_vllm.standin import write_standin

PLAN = Plan("cuda", "model", OCR2, extension=True)


@pytest.fixture
def parse(monkeypatch):
    monkeypatch.setattr(launch, "import_vllm", lambda _: None)  # It would set our variables.
    parser = argparse.ArgumentParser(allow_abbrev=False)
    add_settings(parser)
    return lambda line: launch.with_flags(settings_from(*parser.parse_known_args(line.split())))


def test_vllms_own_parser_takes_its_flags(parse):
    settings = parse("-tp 2 --port 1 --max-model-len 4K --cudagraph-capture-sizes 1 2 --seed=-1")
    assert settings.port == 1
    assert settings.engine_args == {
        "tensor_parallel_size": 2,
        "max_model_len": 4096,
        "cudagraph_capture_sizes": [1, 2],
        "seed": -1,
    }


def test_json_constants_and_lists_are_values_too(parse):
    settings = parse('--enforce-eager False --logits-processors=["a:b"] --no-async-scheduling')
    wanted = {"enforce_eager": False, "logits_processors": ["a:b"], "async_scheduling": False}
    assert settings.engine_args == wanted


def test_one_key_of_a_config_keeps_the_tuned_ones(parse):
    settings = parse('--engine-args {"compilation-config":{"backend":"eager"}} -cc.mode 3')
    config = launch.engine_arguments(settings, PLAN, tune("cuda", OCR2, True))["compilation_config"]
    assert (config["backend"], config["mode"]) == ("eager", 3)
    assert config["cudagraph_mode"] == "FULL_DECODE_ONLY"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--max-num-seq 8", "did you mean --max-num-seqs"),
        ("--max-num-seqs many", "max-num-seqs.*many"),
        ("--compilation-config.mode", "vLLM refuses"),
    ],
)
def test_a_bad_flag_gets_one_sentence(parse, line, message):
    with pytest.raises(StartupError, match=message):
        parse(line)


@pytest.mark.parametrize(
    ("line", "drafts"), [("", None), ("--drafts", True), ("--no-drafts", False)]
)
def test_a_switch_with_no_default(parse, line, drafts):
    assert parse(line).drafts is drafts


async def info_of(monkeypatch, plan, sampler_bans=False, logits_processors=None, **facts):
    model = Space(architecture=plan.architecture, dtype="float16", max_model_len=99, **facts)
    model.logits_processors = logits_processors
    config = Space(
        model_config=model,
        scheduler_config=Space(max_num_seqs=8),
        parallel_config=Space(data_parallel_size=1, tensor_parallel_size=2),
    )
    replies = {"ocrserve_kernels": [[]], "ocrserve_sampler_bans": [sampler_bans]}
    started = Space(vllm_config=config, collective_rpc=mock.AsyncMock(side_effect=replies.get))
    started.renderer = Space(tokenizer=None)
    monkeypatch.setattr(vllm_engine.preflight, "plan", lambda *_: plan)
    monkeypatch.setattr(vllm_engine, "launch", lambda *_: started)
    return await vllm_engine.VllmEngine(Settings(), [plan.architecture]).start()


@pytest.mark.parametrize(
    ("processors", "sampler_bans", "can_ban"),
    [(None, True, True), ([BAN_PROCESSOR], False, True), (["another:One"], False, False)],
)
async def test_the_facts_are_the_started_engines(monkeypatch, processors, sampler_bans, can_ban):
    info = await info_of(monkeypatch, PLAN, sampler_bans, processors)
    assert (info.page_window, info.tensor_parallel_size, info.can_ban) == (8, 2, can_ban)


@pytest.mark.parametrize(
    ("extension", "tile", "options", "takes_views"),
    [
        (True, 512, None, True),
        (False, 512, None, False),
        (True, 364, None, False),
        (True, 512, {"do_image_splitting": False}, False),
    ],
)
async def test_workers_tile_only_as_the_engine_would(
    monkeypatch, extension, tile, options, takes_views
):
    info = await info_of(
        monkeypatch,
        Plan("cuda", "model", IDEFICS3, extension),
        hf_config=Space(vision_config=Space(image_size=tile)),
        multimodal_config=Space(mm_processor_kwargs=options),
    )
    assert (info.extension, info.takes_views) == (extension, takes_views)


@pytest.mark.parametrize("adds_bos", [True, False])
@pytest.mark.parametrize("written", ["", "<｜begin▁of▁sentence｜>" * 2])
def test_a_prompt_has_exactly_one_bos(tmp_path, adds_bos, written):
    from tokenizers import processors
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(write_standin(tmp_path, small=True))
    if not adds_bos:
        tokenizer.backend_tokenizer.post_processor = processors.ByteLevel()
    tokens = vllm_engine.prompt_tokens(tokenizer, Generation(f"{written}<image>\nFree OCR.", None))
    assert tokenizer.decode(tokens) == "<｜begin▁of▁sentence｜><image>\nFree OCR."

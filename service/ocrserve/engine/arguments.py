"""vLLM's engine arguments: our defaults, under the user's JSON object and vLLM's own flags."""

import argparse
import dataclasses
import difflib
import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NoReturn

from ocrserve.errors import StartupError
from ocrserve.settings import Settings

# vLLM's parser would fill these with its defaults, which would then replace our tuned values.
_KEPT_AS_JSON = ("compilation_config", "kernel_config")


class CommandSettings(Settings):
    """Settings from a command line. Only vLLM can parse its flags, and it is imported later."""

    vllm_flags: tuple[str, ...] = ()


def vllm_flags(settings: Settings) -> tuple[str, ...]:
    return settings.vllm_flags if isinstance(settings, CommandSettings) else ()


def merged(defaults: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Setting one key of a nested config keeps the tuned values beside it."""
    result = dict(defaults)
    for name, value in overrides.items():
        both_nested = isinstance(value, dict) and isinstance(result.get(name), dict)
        result[name] = merged(result[name], value) if both_nested else value
    return result


def _unknown(name: str, valid: Collection[str]) -> StartupError:
    close = difflib.get_close_matches(name, [*valid, *Settings.model_fields], n=1)
    hint = f"did you mean --{close[0]}?" if close else "see `ocrserve serve --help`."
    sentence = f"--{name} is neither a setting nor a vLLM engine argument: {hint}"
    return StartupError(sentence.replace("_", "-"))


def _valid_names() -> list[str]:
    from vllm import AsyncEngineArgs

    return [field.name for field in dataclasses.fields(AsyncEngineArgs)]


def require_valid(arguments: Mapping[str, Any]) -> None:
    valid = _valid_names()
    for name in arguments:
        if name not in valid:
            raise _unknown(name, valid)


def parse_flags(words: Sequence[str]) -> dict[str, Any]:
    """The engine arguments that these flags set, by vLLM's own parser. Raises StartupError."""
    from vllm import AsyncEngineArgs
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    class Parser(FlexibleArgumentParser):
        def error(self, message: str) -> NoReturn:
            first = message.removeprefix("unrecognized arguments: ")
            if first != message and first.startswith("--"):
                name = first.split()[0].partition("=")[0].removeprefix("--")
                raise _unknown(name.replace("-", "_"), _valid_names())
            raise StartupError(f"vLLM refuses its flags ({message}): see `vllm serve --help`.")

    parser = AsyncEngineArgs.add_cli_args(Parser(add_help=False, allow_abbrev=False))
    for action in parser._actions:
        action.default = argparse.SUPPRESS
        if action.dest in _KEPT_AS_JSON:
            action.type = json.loads
    try:
        return vars(parser.parse_args(list(words)))
    except (IndexError, OSError, ValueError) as error:  # From its handling of dots and --config.
        parser.error(f"{type(error).__name__}: {error}")
        raise

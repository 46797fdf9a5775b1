"""A folder of weights: check it in milliseconds, or fill it from the hub."""

import json
import logging
import os
import re
import stat
from pathlib import Path
from typing import Any

from ocrserve.errors import StartupError

log = logging.getLogger(__name__)

CONFIG = "config.json"
TOKENIZERS = ("tokenizer.json", "tokenizer.model", "vocab.json")
WEIGHT_PATTERNS = ("*.safetensors", "pytorch_model*.bin")
INDEX_SUFFIXES = {".safetensors": "*.safetensors.index.json", ".bin": "*.bin.index.json"}
SHARD_NAME = re.compile(r"-\d+-of-(\d+)\.\w+$")
LFS_POINTER = b"version https://git-lfs"
HEADER_LENGTH_BYTES = 8
MAX_HEADER_BYTES = 100_000_000  # The safetensors format's own limit.

# What `download` fetched, and whether it finished.
RECEIPT = ".ocrserve-download.json"
# No code and no pickles: neither is ever loaded.
DOWNLOADED_SUFFIXES = (".json", ".safetensors", ".txt", ".model", ".jinja")
HUB_TIMEOUT_SECONDS = 30


def check_weights(folder: Path, need_weights: bool = True) -> None:
    """Raise StartupError unless the folder holds a whole model that this user can read.

    Without `need_weights`, a config and a tokenizer suffice, as for vLLM's dummy weights.
    """
    try:
        _check_folder(folder)
        _check_config_and_tokenizer(folder)
        if need_weights:
            _check_shards(folder)
    except PermissionError as error:
        raise StartupError(
            f"{error.filename or folder} cannot be read by user {os.getuid()}; "
            "run `chmod -R a+rX` on the model folder."
        ) from error
    except OSError as error:
        raise StartupError(
            f"{error.filename or folder} cannot be read ({error.strerror}); "
            "check the disk or mount that holds the model folder."
        ) from error


def _incomplete(folder: Path, problem: str) -> StartupError:
    return StartupError(
        f"{problem}; fill the folder with `ocrserve download --to {folder}` "
        "(for a container, fill the folder that is mounted there)."
    )


def _check_folder(folder: Path) -> None:
    if not folder.exists():
        raise _incomplete(folder, f"The model folder {folder} does not exist")
    if not folder.is_dir():
        raise StartupError(f"{folder} is a file; name the folder that holds the model's {CONFIG}.")
    names = os.listdir(folder)
    if not names:
        raise _incomplete(folder, f"The model folder {folder} is empty")
    if _read_receipt(folder).get("finished") is False:
        raise _incomplete(folder, f"The download into {folder} has not finished")
    if CONFIG in names:
        return
    for depth in ("snapshots/*", "models--*/snapshots/*", "hub/models--*/snapshots/*"):
        if snapshots := sorted(folder.glob(depth)):
            raise StartupError(
                f"{folder} is a hub cache, not a model folder; name a snapshot such as "
                f"{snapshots[0]}, or fill a plain folder with `ocrserve download`."
            )
    if nested := sorted([*folder.glob(f"*/{CONFIG}"), *folder.glob(f"*/*/{CONFIG}")]):
        raise StartupError(f"{folder} has no {CONFIG}; name or mount {nested[0].parent} instead.")


def _check_file(folder: Path, path: Path) -> None:
    if path.is_symlink() and not path.exists():
        raise StartupError(
            f"{path} is a dangling link to {os.readlink(path)}, as in a hub snapshot taken "
            "without its blobs; copy it with `cp -rL`, or fill a folder with `ocrserve download`."
        )
    if not path.is_file():
        raise _incomplete(folder, f"{path} is missing")
    with path.open("rb") as file:
        head = file.read(len(LFS_POINTER))
    if head == LFS_POINTER:
        raise StartupError(
            f"{path} is a Git LFS pointer, not the file itself; run `git lfs pull` in that "
            "clone, or fill a folder with `ocrserve download`."
        )
    if not head:
        raise _incomplete(folder, f"{path} is empty")


def _load_json(folder: Path, path: Path) -> Any:
    _check_file(folder, path)
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise _incomplete(folder, f"{path} is cut short or is not JSON") from error


def _check_config_and_tokenizer(folder: Path) -> None:
    _load_json(folder, folder / CONFIG)
    tokenizers = [folder / name for name in TOKENIZERS if os.path.lexists(folder / name)]
    _check_file(folder, tokenizers[0] if tokenizers else folder / TOKENIZERS[0])
    for path in sorted(folder.iterdir()):
        if path.name == TOKENIZERS[0] or path.name.endswith("_config.json"):
            _load_json(folder, path)


def _find_shards(folder: Path) -> list[Path]:
    """The files that vLLM will load: those an index names, or else those present."""
    for pattern in WEIGHT_PATTERNS:
        for index in sorted(folder.glob(INDEX_SUFFIXES[Path(pattern).suffix])):
            content = _load_json(folder, index)
            try:
                return [folder / name for name in sorted(set(content["weight_map"].values()))]
            except (KeyError, TypeError, AttributeError) as error:
                raise _incomplete(folder, f"{index} names no shards") from error
        if shards := sorted(folder.glob(pattern)):
            numbered = SHARD_NAME.search(shards[0].name)
            if numbered and len(shards) < int(numbered[1]):
                problem = f"{folder} holds {len(shards)} of {int(numbered[1])} shards"
                raise _incomplete(folder, problem)
            return shards
    return []


def _check_shards(folder: Path) -> None:
    shards = _find_shards(folder)
    if not shards:
        raise _incomplete(folder, f"{folder} holds no *.safetensors weights")
    for shard in shards:
        _check_content(folder, shard)


def _check_content(folder: Path, path: Path) -> None:
    _check_file(folder, path)
    if path.suffix == ".json":
        _load_json(folder, path)
    elif path.suffix == ".safetensors" and _declared_size(path) != path.stat().st_size:
        raise _incomplete(folder, f"{path} is cut short or damaged")


def _declared_size(shard: Path) -> int | None:
    """The length that a safetensors file's header promises, if it has a header."""
    with shard.open("rb") as file:
        length = int.from_bytes(file.read(HEADER_LENGTH_BYTES), "little")
        if length > MAX_HEADER_BYTES:
            return None
        try:
            header = json.loads(file.read(length))
            ends = [header[name]["data_offsets"][1] for name in header if name != "__metadata__"]
            return HEADER_LENGTH_BYTES + length + max(ends, default=0)
        except (ValueError, LookupError, TypeError):
            return None


def _read_receipt(folder: Path) -> dict[str, Any]:
    try:
        receipt = json.loads((folder / RECEIPT).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return receipt if isinstance(receipt, dict) else {}


def _is_sound(folder: Path, name: str) -> bool:
    try:
        _check_content(folder, folder / name)
    except StartupError:
        return False
    return True


def _is_whole(folder: Path, receipt: dict[str, Any]) -> bool:
    finished = receipt.get("finished", False)
    return finished and all(_is_sound(folder, name) for name in receipt.get("files", ()))


def download(model: str, folder: Path, revision: str | None = None) -> None:
    """Fill the folder with plain, world-readable files from the hub, or from `HF_ENDPOINT`.

    Running it again finishes or repairs the folder. A whole folder at the commit asked for
    needs no network. Raises StartupError.
    """
    # The hub's client is slow to import, and `check_weights` is on the path of every start.
    import httpx
    from huggingface_hub import constants, errors

    hub = os.environ.get("HF_ENDPOINT", "").rstrip("/") or constants.ENDPOINT
    shown = re.sub(r"//[^/]*@", "//", hub)  # A mirror's URL may hold a password.
    try:
        _fill(hub, model, folder, revision)
    except errors.HFValidationError as error:
        raise StartupError(f"{model!r} is not a hub name; give it as OWNER/NAME.") from error
    except errors.RevisionNotFoundError as error:
        raise StartupError(
            f"{model} has no revision {revision!r} at {shown}; give a branch, tag or commit."
        ) from error
    except errors.HfHubHTTPError as error:
        raise StartupError(
            f"{shown} answered {error.response.status_code} for {model}; check the name, set "
            "HF_TOKEN if the model is private or gated, or set HF_ENDPOINT to a mirror."
        ) from error
    except errors.OfflineModeIsEnabled as error:
        raise StartupError(f"The hub is off; set HF_HUB_OFFLINE=0 to download {model}.") from error
    except (httpx.HTTPError, errors.LocalEntryNotFoundError) as error:
        raise StartupError(
            f"{model} could not be fetched from {shown} ({_cause(error)}); "
            "try again, or set HF_ENDPOINT to a mirror."
        ) from error
    except OSError as error:
        raise StartupError(
            f"{folder} could not be filled ({error.strerror or error}); name a folder with free "
            f"space that user {os.getuid()} may write, and try again."
        ) from error
    check_weights(folder)


def _cause(error: BaseException) -> str:
    """The hub's client wraps the HTTP error that a file's request met."""
    response = getattr(error.__cause__, "response", None)
    return f"status {response.status_code}" if response is not None else type(error).__name__


def _fill(hub: str, model: str, folder: Path, revision: str | None) -> None:
    from huggingface_hub import HfApi

    before = _read_receipt(folder)
    if before.get("model", model) != model:
        raise StartupError(f"{folder} already holds {before['model']}; name another folder.")
    if revision and before.get("commit") == revision and _is_whole(folder, before):
        return

    # Resolved here because the hub's client, when it cannot resolve a revision, reports success
    # for any folder that is not empty.
    api = HfApi(endpoint=hub)
    info = api.model_info(model, revision=revision, timeout=HUB_TIMEOUT_SECONDS)
    listed = (file.rfilename for file in info.siblings or ())
    names = sorted(name for name in listed if "/" not in name and _is_wanted(name))
    if not any(name.endswith(".safetensors") for name in names):
        raise StartupError(f"{model} has no safetensors weights; name a model that has.")
    receipt = {"model": model, "commit": info.sha, "files": names, "finished": True}
    if before == receipt and _is_whole(folder, before):
        return
    if not before and (foreign := {p.name for p in folder.glob("*.safetensors")} - set(names)):
        raise StartupError(
            f"{folder} holds {min(foreign)}, which is not part of {model}; name another folder."
        )

    folder.mkdir(parents=True, exist_ok=True)
    # vLLM would load another revision's leftover shards.
    for path in folder.iterdir():
        if path.name in before.get("files", ()) and path.name not in names:
            path.unlink()
    (folder / RECEIPT).write_text(json.dumps(receipt | {"finished": False}))
    for name in names:
        log.info("Fetching %s of %s", name, model)
        damaged = (folder / name).exists() and not _is_sound(folder, name)
        api.hf_hub_download(
            model, name, revision=info.sha, local_dir=folder, force_download=damaged
        )
    for path in (folder, folder / RECEIPT, *(folder / name for name in names)):
        _let_all_read(path)
    (folder / RECEIPT).write_text(json.dumps(receipt))


def _is_wanted(name: str) -> bool:
    return name.endswith(DOWNLOADED_SUFFIXES) or name.startswith("LICENSE")


def _let_all_read(path: Path) -> None:
    """The container's user is seldom the one who downloads."""
    status = path.stat()
    wanted = stat.S_IRGRP | stat.S_IROTH | (stat.S_IXGRP | stat.S_IXOTH if path.is_dir() else 0)
    if status.st_mode & wanted != wanted and os.getuid() in (0, status.st_uid):
        path.chmod(stat.S_IMODE(status.st_mode) | wanted)

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from ocrserve.engine.weights import check_weights, download
from ocrserve.errors import StartupError

FIRST, SECOND = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
INDEX = "model.safetensors.index.json"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 6778573880\n"
OLD, NEW = "a" * 40, "b" * 40


def shard(fill=b"x"):
    tensor = {"dtype": "U8", "shape": [64], "data_offsets": [0, 64]}
    header = json.dumps({"__metadata__": {"format": "pt"}, "w": tensor}).encode()
    return len(header).to_bytes(8, "little") + header + fill * 64


COMMON = {"config.json": b"{}", "tokenizer.json": b"{}", "tokenizer_config.json": b"{}"}
SHARDED = COMMON | {
    INDEX: json.dumps({"weight_map": {"a": FIRST, "b": SECOND}}).encode(),
    FIRST: shard(),
    SECOND: shard(),
}
SINGLE = COMMON | {"model.safetensors": shard(b"y")}


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        if content is not None:
            (folder / name).write_bytes(content)
    return folder


def refusal(function, *arguments):
    with pytest.raises(StartupError) as error:
        function(*arguments)
    return str(error.value)


def hub_cache(root):
    """A repository as the hub's client caches it; returns the snapshot."""
    write(root / "blobs", SHARDED)
    snapshot = write(root / "snapshots" / OLD, {})
    for name in SHARDED:
        (snapshot / name).symlink_to(f"../../blobs/{name}")
    return snapshot


@pytest.mark.parametrize(
    "files", [SHARDED, SINGLE, SHARDED | {INDEX: None}, COMMON | {"pytorch_model.bin": b"PK"}]
)
def test_a_whole_folder_passes(tmp_path, files):
    assert check_weights(write(tmp_path, files)) is None


@pytest.mark.parametrize(
    ("damage", "named", "problem", "remedy"),
    [
        (dict.fromkeys(SHARDED), "", "is empty", "ocrserve download"),
        ({"config.json": None}, "config.json", "missing", "ocrserve download"),
        ({"config.json": b'{"a'}, "config.json", "cut short", "ocrserve download"),
        ({"tokenizer.json": None}, "tokenizer.json", "missing", "ocrserve download"),
        ({"tokenizer.json": b'{"a'}, "tokenizer.json", "cut short", "ocrserve download"),
        ({"tokenizer.json": POINTER}, "tokenizer.json", "LFS pointer", "git lfs pull"),
        ({INDEX: b"[]"}, INDEX, "names no shards", "ocrserve download"),
        ({SECOND: None}, SECOND, "missing", "ocrserve download"),
        ({SECOND: None, INDEX: None}, "", "1 of 2 shards", "ocrserve download"),
        ({SECOND: b""}, SECOND, "is empty", "ocrserve download"),
        ({SECOND: shard()[:-1]}, SECOND, "cut short", "ocrserve download"),
        ({SECOND: shard()[:20]}, SECOND, "cut short", "ocrserve download"),
        ({SECOND: b"<html>Forbidden</html>"}, SECOND, "damaged", "ocrserve download"),
        ({SECOND: POINTER}, SECOND, "LFS pointer", "git lfs pull"),
        (dict.fromkeys([INDEX, FIRST, SECOND]), "", "no *.safetensors", "ocrserve download"),
    ],
)
def test_damage_is_named_with_its_remedy(tmp_path, damage, named, problem, remedy):
    message = refusal(check_weights, write(tmp_path, SHARDED | damage))
    assert str(tmp_path / named) in message
    assert problem in message
    assert remedy in message


def test_a_stand_in_needs_no_weights_but_needs_the_rest(tmp_path):
    check_weights(write(tmp_path, COMMON), need_weights=False)
    (tmp_path / "tokenizer.json").unlink()
    assert "tokenizer.json is missing" in refusal(check_weights, tmp_path, False)


def test_a_path_that_is_not_the_models_folder(tmp_path):
    folder = write(tmp_path / "owner" / "name", SINGLE)
    assert "does not exist" in refusal(check_weights, tmp_path / "absent")
    assert "is a file" in refusal(check_weights, folder / "config.json")
    assert f"{folder} instead" in refusal(check_weights, tmp_path)


def test_a_hub_cache_is_not_a_model_folder_but_its_snapshot_is(tmp_path):
    repository = tmp_path / "hub" / "models--owner--name"
    snapshot = hub_cache(repository)
    check_weights(snapshot)
    for root in (repository, repository.parent, tmp_path):
        message = refusal(check_weights, root)
        assert f"{root} is a hub cache" in message
        assert str(snapshot) in message


def test_a_snapshot_mounted_without_its_blobs(tmp_path):
    mounted = shutil.copytree(hub_cache(tmp_path / "cache"), tmp_path / "model", symlinks=True)
    message = refusal(check_weights, mounted)
    assert f"{mounted / 'config.json'} is a dangling link" in message
    assert "cp -rL" in message


def test_an_unreadable_shard(tmp_path, monkeypatch):
    """Simulated, because root may read anything."""
    write(tmp_path, SHARDED)
    real_open = Path.open

    def guarded_open(path, *arguments, **options):
        if path.name == SECOND:
            raise PermissionError(13, "Permission denied", str(path))
        return real_open(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", guarded_open)
    message = refusal(check_weights, tmp_path)
    assert f"{tmp_path / SECOND} cannot be read" in message
    assert "chmod" in message


def test_checking_imports_nothing_heavy(tmp_path):
    script = (
        "import pathlib, sys; from ocrserve.engine.weights import check_weights;"
        "check_weights(pathlib.Path(sys.argv[1])); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, write(tmp_path, SHARDED)]
    modules = subprocess.check_output(command, text=True).split()
    assert not {"torch", "vllm", "transformers"} & set(modules)


class Mirror(BaseHTTPRequestHandler):
    """The two routes of the hub's API that a download uses."""

    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        if self.path.startswith("/api/models/owner/"):
            name, _, revision = self.path.split("?")[0].split("/", 4)[4].partition("/revision/")
            commit = {"": NEW, "v1": OLD}.get(revision, revision)
            if name not in ("name", "other"):
                return self.answer(404, {"X-Error-Code": "RepoNotFound"})
            if commit not in server.commits:
                return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
            siblings = [{"rfilename": file} for file in server.commits[commit]]
            info = {"id": f"owner/{name}", "sha": commit, "siblings": siblings}
            return self.answer(200, {}, json.dumps(info).encode())
        commit, _, file = self.path.partition("/resolve/")[2].partition("/")
        if file in server.refused or file not in server.commits.get(commit, ()):
            return self.answer(403, {})
        content = server.commits[commit][file]
        etag = hashlib.sha256(content).hexdigest()
        return self.answer(200, {"ETag": f'"{etag}"', "X-Repo-Commit": commit}, content)

    do_HEAD = do_GET

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirror(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    unwanted = {"modeling.py": b"", "training_args.bin": b"", "assets/a.json": b"{}"}
    server.commits = {OLD: SHARDED, NEW: SINGLE | unwanted}
    server.requests, server.refused = [], set()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    yield server
    server.shutdown()
    server.server_close()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_download_gives_plain_files_that_all_may_read_and_no_code(mirror, tmp_path):
    folder = tmp_path / "new" / "model"
    umask = os.umask(0o077)
    try:
        download("owner/name", folder, None)
    finally:
        os.umask(umask)
    assert contents(folder) == SINGLE
    assert folder.stat().st_mode & 0o055 == 0o055
    for path in filter(Path.is_file, folder.iterdir()):
        assert not path.is_symlink()
        assert path.stat().st_mode & 0o044 == 0o044


def test_another_revision_leaves_nothing_of_the_last(mirror, tmp_path):
    download("owner/name", tmp_path, "v1")
    assert contents(tmp_path) == SHARDED
    download("owner/name", tmp_path, None)
    assert contents(tmp_path) == SINGLE


def test_a_pinned_commit_that_is_there_needs_no_hub(mirror, tmp_path):
    download("owner/name", tmp_path, OLD)
    mirror.requests.clear()
    download("owner/name", tmp_path, OLD)
    assert mirror.requests == []


def test_a_broken_download_cannot_be_served_until_it_is_finished(mirror, tmp_path):
    mirror.refused = {"tokenizer_config.json"}
    assert "403" in refusal(download, "owner/name", tmp_path, None)
    assert "has not finished" in refusal(check_weights, tmp_path)
    mirror.refused = set()
    download("owner/name", tmp_path, None)
    assert contents(tmp_path) == SINGLE


@pytest.mark.parametrize("damaged", [shard()[:-1], POINTER])
def test_download_repairs_a_shard(mirror, tmp_path, damaged):
    download("owner/name", tmp_path, OLD)
    (tmp_path / SECOND).write_bytes(damaged)
    download("owner/name", tmp_path, OLD)
    assert contents(tmp_path) == SHARDED


def test_what_was_downloaded_is_checked(mirror, tmp_path):
    mirror.commits[NEW] = SINGLE | {"model.safetensors": POINTER}
    assert "LFS pointer" in refusal(download, "owner/name", tmp_path, None)


def test_another_model_is_not_overwritten(mirror, tmp_path):
    download("owner/name", tmp_path / "ours", OLD)
    assert "already holds owner/name" in refusal(download, "owner/other", tmp_path / "ours", None)
    assert "not part of" in refusal(download, "owner/name", write(tmp_path / "x", SHARDED), None)
    assert contents(tmp_path / "ours") == contents(tmp_path / "x") == SHARDED


@pytest.mark.parametrize(
    ("model", "revision", "problem"),
    [
        ("owner/absent", None, "answered 404"),
        ("owner/name", "v9", "no revision 'v9'"),
        ("/a/local/path", None, "not a hub name"),
    ],
)
def test_a_wrong_name_makes_no_folder(mirror, tmp_path, model, revision, problem):
    assert problem in refusal(download, model, tmp_path / "model", revision)
    assert not (tmp_path / "model").exists()


def test_a_mirror_that_is_down_is_an_error_without_its_password(mirror, tmp_path, monkeypatch):
    mirror.shutdown()
    mirror.server_close()
    monkeypatch.setenv("HF_ENDPOINT", f"http://me:hunter2@127.0.0.1:{mirror.server_port}")
    message = refusal(download, "owner/name", write(tmp_path, SINGLE), None)
    assert f"could not be fetched from http://127.0.0.1:{mirror.server_port}" in message
    assert "hunter2" not in message


def test_a_folder_that_cannot_be_made(mirror, tmp_path):
    (tmp_path / "file").touch()
    assert "could not be filled" in refusal(download, "owner/name", tmp_path / "file" / "a", None)

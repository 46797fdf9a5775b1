"""python -m ocrserve_vllm.standin FOLDER"""

import argparse
from pathlib import Path

from ocrserve_vllm.standin import FAMILIES, write_standin
from ocrserve_vllm.standin.config import MARKER


def _holds_other_files(folder: Path) -> bool:
    config = folder / "config.json"
    if config.is_file():
        return MARKER not in config.read_text()
    return folder.is_file() or (folder.is_dir() and any(folder.iterdir()))


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m ocrserve_vllm.standin",
        description="Write a stand-in checkpoint for tests and benchmarks. It cannot read.",
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--family", choices=FAMILIES, default="ocr2")
    parser.add_argument("--small", action="store_true", help="reduced encoder and decoder")
    parser.add_argument(
        "--weights", action="store_true", help="add seeded weights (else use load_format=dummy)"
    )
    args = parser.parse_args()
    if _holds_other_files(args.folder):
        parser.error(f"{args.folder} holds something other than a stand-in; name a new folder")
    print(write_standin(args.folder, args.family, small=args.small, weights=args.weights))


if __name__ == "__main__":
    main()

"""What the user sees: a progress bar, each problem as it is met, and a summary."""

import sys
import time
from collections import Counter
from pathlib import Path

from tqdm import tqdm

EXIT_FAILED = 1
EXIT_FLAGGED = 3
MAX_LISTED = 20
_WARNINGS = {
    "signature_broken": "It is digitally signed, and its searchable copy's signature no longer "
    "verifies. Keep the original."
}
_BAR = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _say(text: str) -> None:
    """A file's name or a server's words must not be able to drive the terminal."""
    tqdm.write("".join(c if c.isprintable() else "?" for c in text), file=sys.stderr)


class Report:
    def __init__(self, total: int) -> None:
        self.pages = 0
        self._total = total
        self._counts: Counter[str] = Counter()
        self._names: dict[str, list[Path]] = {"finished earlier": [], "flagged": [], "failed": []}
        self._said: set[str] = set()
        self._bar: tqdm | None = None
        self._started = time.monotonic()

    def start(self, files: int) -> None:
        self._started = time.monotonic()
        self._bar = tqdm(
            total=files, bar_format=_BAR, disable=None, leave=False, miniters=0, smoothing=0
        )

    def advance(self, files: float) -> None:
        """Move the bar by a file, or by the part of one that a page is."""
        if self._bar is not None and not self._bar.disable:
            text = f"{self._counts.total()}/{self._total} files, {_counted(self.pages, 'page')}"
            self._bar.set_description_str(text, refresh=False)
            shown, total = self._bar.n, self._bar.total or 0
            self._bar.update(min(max(files, -shown), total - shown))

    def note(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            _say(text)

    def finished(self, name: Path, notices: tuple[str, ...], skipped: bool = False) -> None:
        self._counts["skipped" if skipped else "read"] += 1
        if skipped:
            self._names["finished earlier"].append(name)
        if notices:
            self._names["flagged"].append(name)
        for notice in notices:
            _say(f"{name}: {notice}")

    def warn(self, name: Path, code: str) -> None:
        _say(f"{name}: {_WARNINGS.get(code, code)}")

    def ignored(self, name: Path, reason: str) -> None:
        self._counts["ignored"] += 1
        _say(f"{name}: skipped. {reason}")

    def failed(self, name: Path, reason: str) -> None:
        self._counts["failed"] += 1
        self._names["failed"].append(name)
        _say(f"{name}: FAILED. {reason}")

    def close(self, destination: Path | None) -> int:
        """Print the summary, and give the exit code."""
        if self._bar is not None:
            self._bar.close()
        counts, seconds = self._counts, time.monotonic() - self._started
        left = self._total - counts.total()
        pages = f" ({_counted(self.pages, 'page')})" if self.pages else ""
        others = {
            "skipped as finished": counts["skipped"],
            "with flagged pages": len(self._names["flagged"]),
            "failed": counts["failed"],
            "left for a rerun": left,
            "ignored for their type": counts["ignored"],
        }
        parts = [f"Read {_counted(counts['read'], 'file')}{pages} in {seconds:.1f} s"]
        _say(", ".join(parts + [f"{n} {what}" for what, n in others.items() if n]) + ".")
        for kind, names in self._names.items():
            for name in sorted(names)[:MAX_LISTED]:
                _say(f"  {kind}: {name}")
            if len(names) > MAX_LISTED:
                _say(f"  {kind}: {len(names) - MAX_LISTED} more")
        if destination and counts["read"] + counts["skipped"]:
            _say(f"Results are in {destination}")
        if counts["failed"] or left:
            return EXIT_FAILED
        return EXIT_FLAGGED if self._names["flagged"] else 0

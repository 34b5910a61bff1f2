"""Reports a model's download in whole lines, which show in a log and beside another progress bar alike."""

import sys
from typing import Any

from huggingface_hub.utils.tqdm import tqdm

STEP_MB = 20
BYTES_WRITTEN = "huggingface_hub.snapshot_download"  # the name of the one bar that counts them


class DownloadLines(tqdm):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"disable": True})
        self._counts_bytes = options.get("name") == BYTES_WRITTEN
        self._megabytes = 0.0

    def update(self, n: float | None = 1) -> None:
        if not self._counts_bytes:
            return
        before, self._megabytes = self._megabytes, self._megabytes + (n or 0) / 1e6
        if self._megabytes // STEP_MB > before // STEP_MB:
            print(f"Downloaded {self._megabytes:.0f} of {self.total / 1e6:.0f} MB", file=sys.stderr, flush=True)

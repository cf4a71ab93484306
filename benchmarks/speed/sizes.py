"""How long and how large the studies are. The command line may change both."""

import argparse
from dataclasses import dataclass
from typing import Final


@dataclass
class _Sizes:
    seconds: int = 3
    scale: float = 1.0

    def count(self, full: int) -> int:
        return max(1, round(full * self.scale))


SIZES: Final = _Sizes()

OPTIONS: Final = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
OPTIONS.add_argument("--seconds", type=int, help="the length of each run under load; by default 3")
OPTIONS.add_argument("--scale", type=float, help="multiplies the numbers of users, files and records")

"""Times RoVe and its peers, interleaved in one run. A peer that fails is skipped.

pip install -r benchmarks/requirements.txt
python -m benchmarks [SECTION ...]
"""

import argparse
import os
import pkgutil

# JAX would otherwise take three quarters of a GPU's memory from PyTorch and from subprocesses.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax

from rove_jax.cli.options import count
from rove_jax.io.allocator import LARGEST_SCRATCH, keep_freed_memory

# Each is imported only if it is run.
SECTIONS = {
    "stalls": "encoding:stalls",  # First, before anything is compiled for any size.
    "encode": "encoding:many_sentences",
    "latency": "encoding:one_text",
    "interfaces": "encoding:other_interfaces",
    "commands": "commands:embed",
    "prepare": "commands:prepare",
    "scans": "scans:scans",
    "input": "host_input:host_input",
    "duplicates": "matching:duplicates",
    "train": "training:training_steps",
    "tasks": "commands:tasks",
    "scale": "commands:scale",
    "matching": "matching:speed",
    "shortlists": "matching:shortlists",
}
_ON_REQUEST = ("train", "tasks", "scale", "matching", "shortlists")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "sections", nargs="*", help=f"{', '.join(SECTIONS)}; the last five only on request"
    )
    parser.add_argument("--rounds", type=count, default=3)
    parser.add_argument(
        "--bisru-only",
        action="store_true",
        help="train: only our biSRU against PyTorch's stacked biLSTM, which compiles least",
    )
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no section {min(unknown)}")
    if "train" in args.sections:  # As `rove train` does, before JAX starts its threads.
        keep_freed_memory(LARGEST_SCRATCH)
    print(f"{os.cpu_count()} cores; JAX has {jax.device_count()} x {jax.devices()[0].device_kind}")
    for name in args.sections or [name for name in SECTIONS if name not in _ON_REQUEST]:
        options = {"bisru_only": args.bisru_only} if name == "train" else {}
        pkgutil.resolve_name(f"benchmarks.{SECTIONS[name]}")(args.rounds, **options)


main()

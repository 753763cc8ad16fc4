"""Times RoVe and its peers, interleaved in one run. Absent peers are skipped.

pip install -r benchmarks/requirements.txt
python -m benchmarks [SECTION ...]
"""

import argparse
import os

# JAX would otherwise take three quarters of a GPU's memory from PyTorch and from subprocesses.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

from benchmarks import commands, encoding, scans, training
from benchmarks.timing import matrix_rate
from rove_jax.training.engine.devices import describe_devices

SECTIONS = {
    "encode": encoding.many_sentences,
    "latency": encoding.one_text,
    "interfaces": encoding.other_interfaces,
    "commands": commands.embed,
    "prepare": commands.prepare,
    "scans": scans.scans,
    "train": training.training_steps,
    "tasks": commands.tasks,
    "scale": commands.scale,
}
_ON_REQUEST = ("tasks", "scale")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "sections", nargs="*", help=f"{', '.join(SECTIONS)}; the last two only on request"
    )
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no section {min(unknown)}")
    print(
        f"{describe_devices()}; {os.cpu_count()} cores; "
        f"matrix products reach {matrix_rate() / 1e9:,.0f} GFLOP/s"
    )
    for name in args.sections or [name for name in SECTIONS if name not in _ON_REQUEST]:
        SECTIONS[name](args.rounds)


main()

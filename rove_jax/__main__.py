"""`python -m rove_jax` is the `rove` command."""

import sys

from rove_jax.cli import main

sys.exit(main())

"""`python -m mixergan`, which is the same as the `mixergan` command."""

import sys

from mixergan.app.cli import main

sys.exit(main())

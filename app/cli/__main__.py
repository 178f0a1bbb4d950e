"""For `torchrun -m app.cli train ...`."""

import sys

from app.cli import main

sys.exit(main())

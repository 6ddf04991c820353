"""`python -m camvig_trainer`, which is the form that torchrun takes."""

import sys

from .cli import main

sys.exit(main())

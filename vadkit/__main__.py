import sys

from vadkit.cli import main

sys.exit(main())

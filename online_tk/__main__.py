"""`python -m online_tk` is the `online-tk` command."""

import sys

from online_tk.cli import main

if __name__ == "__main__":
    sys.exit(main())

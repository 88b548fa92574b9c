"""The online-tk command."""

from online_tk.cli.frame import main as main

"""River datasets: generators and public corpora."""

from online_tk.datasets.questions import Questions

__all__ = ["Questions"]

"""Kernels: what each one is, and how they combine."""

from online_tk.kernels.base import Kernel

__all__ = ["Kernel"]

"""Kernels: what each one is, and how they combine."""

from online_tk.kernels.base import Kernel
from online_tk.kernels.vector import RBF, Linear, Polynomial

__all__ = ["RBF", "Kernel", "Linear", "Polynomial"]

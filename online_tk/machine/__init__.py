"""Weighted examples under a kernel, and ways to keep them within a budget."""

from online_tk.machine.support_set import SupportSet as SupportSet

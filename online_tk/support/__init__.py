"""Weighted examples under a kernel, and ways to keep them within a budget."""

from online_tk.support.support_set import SupportSet as SupportSet

"""From a support set back to explicit fragments: mining, matching and attribution."""

from online_tk.fragments.explanation import Explanation
from online_tk.fragments.space import FragmentFeatures

__all__ = ["Explanation", "FragmentFeatures"]

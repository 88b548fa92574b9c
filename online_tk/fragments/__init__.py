"""From a support set back to explicit fragments: mining, matching and attribution."""

from online_tk.fragments.explanation import Explanation
from online_tk.fragments.features import FragmentFeatures

__all__ = ["Explanation", "FragmentFeatures"]

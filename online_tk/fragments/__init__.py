"""From a support set back to explicit fragments: mining, matching and attribution."""

"""Human reviews: reading them, applying them to pairs, and estimating precision and agreement."""

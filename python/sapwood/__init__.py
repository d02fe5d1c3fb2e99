"""Fast, accurate and reproducible boosted trees for tables."""

"""Reviews: checking work by other means than its author's word."""

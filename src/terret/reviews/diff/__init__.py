"""`terret review`: a fresh agent judges a change, and another may fix what it finds."""

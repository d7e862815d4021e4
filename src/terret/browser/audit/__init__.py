"""The resilience audit: one page, loaded well and then under each of nine failures."""

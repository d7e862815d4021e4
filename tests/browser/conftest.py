from tests.support.guarded import chromium, guarded, site

__all__ = ["chromium", "guarded", "site"]

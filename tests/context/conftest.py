import pytest

SHOP = {
    "README.md": "# Shop\n\nSells small things to many people.\n",
    "AGENTS.md": "Keep prices in cents.\n",
    "Makefile": "test:\n\tpytest\n",
    "shop/__init__.py": "",
    "shop/money.py": "def round_cents(amount):\n    return round(amount)\n\n\ndef currency():\n    return 'EUR'\n",
    "shop/cart.py": "from shop.money import round_cents\n\n\nclass Cart:\n    def total(self):\n"
    "        return round_cents(1)\n\n    def empty(self):\n        return True\n",
    "shop/checkout.py": "from .cart import Cart\n\n\ndef pay():\n    return Cart().total()\n",
    "shop/limits.py": "class RateLimiter:\n    def allow(self):\n        return True\n",
    "tests/test_cart.py": "from shop.cart import Cart\n\n\ndef test_total():\n    assert Cart().total() == 1\n",
}


@pytest.fixture
def shop(user):
    return user.repo(SHOP)


@pytest.fixture
def bundle(user):
    return lambda repo, *args, **options: user.json("context", *args, cwd=repo, **options)

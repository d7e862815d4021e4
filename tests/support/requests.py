"""Reading what reached a stand-in provider."""


def text_of(value):
    """All the text in a request's body, one string a line."""
    if isinstance(value, dict):
        value = list(value.values())
    return "\n".join(map(text_of, value)) if isinstance(value, list) else str(value)


def main_texts(provider):
    return [text_of(request.body) for request in provider.requests if request.main]

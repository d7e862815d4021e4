"""What to tell the user when a provider fails."""

import json
import re

from terret.base.errors import RunError
from terret.gateway.models import Endpoint, Model
from terret.gateway.redaction import Redactor
from terret.gateway.shapes import Json, count, mapping, objects

_MAX_DETAIL = 400
_STATUS_OF_KIND = {
    "authentication_error": 401,
    "invalid_api_key": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "insufficient_quota": 429,
}
_REQUEST_AT_FAULT = re.compile(r"^invalid_|image|policy|residency|too_large|context_length")


def refuses_key(status: int, body: bytes) -> bool:
    # Gemini answers a bad key with 400.
    return status == 401 or (status == 400 and b'"API_KEY_INVALID"' in body)


def status_failure(model: Model, status: int, body: bytes) -> RunError:
    try:
        error = next(iter(objects(json.loads(body))), {})
        said = mapping(error.get("error")).get("message") or error.get("error") or error.get("message")
    except (ValueError, RecursionError):
        said = None
    detail = _detail(model, said or body.decode(errors="replace"))
    advice = _advice(model, 401 if refuses_key(status, body) else status)
    return RunError("model", f"{model.spec} answered with status {status}{detail}", advice)


def stream_failure(model: Model, error: Json) -> RunError:
    kinds = [str(error.get(name)) for name in ("code", "type")]
    otherwise = 400 if any(map(_REQUEST_AT_FAULT.search, kinds)) else 500
    status = count(error.get("code")) or next(filter(None, map(_STATUS_OF_KIND.get, kinds)), otherwise)
    detail = _detail(model, error.get("message") or error.get("type") or "")
    return RunError("model", f"{model.spec} ended its answer with an error{detail}", _advice(model, status))


def cut_failure(model: Model) -> RunError:
    advice = "Run again. If it keeps happening, check the network and any proxy on the way to the provider."
    return RunError("model", f"The answer of {model.spec} was cut off before its end.", advice)


def garbled_failure(model: Model) -> RunError:
    return RunError("model", f"The answer of {model.spec} is not in the form of its API.", _advice(model, 300))


def unreachable_failure(model: Model, endpoint: Endpoint, reason: str) -> RunError:
    return RunError(
        "model",
        f"{model.spec} cannot be reached at {endpoint.url}{_detail(model, reason)}",
        f"Check the network, any proxy and {endpoint.url_variable}. If the server is your own, start it.",
    )


def _detail(model: Model, said: object) -> str:
    text = Redactor(model.secrets).error(str(said).encode(errors="replace")).decode(errors="replace")
    text = " ".join("".join(c if c.isprintable() else " " for c in text[: 10 * _MAX_DETAIL]).split())
    return f": {text[:_MAX_DETAIL].rstrip('.')}." if text else "."


def _advice(model: Model, status: int) -> str:
    endpoint = model.source
    if not isinstance(endpoint, Endpoint):
        return f"A rule in {endpoint.path} answers with this error. Change the rule if that is not intended."
    if status < 400:
        return f"Set {endpoint.url_variable} to the API's own address. Redirects are not followed."
    if status >= 500:
        return "The provider is failing or overloaded. Run again later, or choose another model with --model."
    return {
        401: f"Set {endpoint.key_variable} to a valid key for {endpoint.url}.",
        402: "Add credit to the account at the provider.",
        403: f"Check that the key in {endpoint.key_variable} may use {model.name}.",
        404: f"Check the model's name, and that {endpoint.url} ({endpoint.url_variable}) serves the {model.api} API.",
        429: "Wait and run again, or check the account's rate limits and credit at the provider.",
    }.get(status, "Check that the model supports this runtime and has room for the task, or choose another.")

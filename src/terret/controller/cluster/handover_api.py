"""The controller's routes."""

from starlette.routing import Route

ROUTES: list[Route] = []

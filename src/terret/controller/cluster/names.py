"""The names and ports of an installation that users' commands do not need."""

GATEWAY, CONTROLLER, USER = "terret-gateway", "terret-controller", "terret-user"
CONTROLLER_TOKEN_SECRET = "terret-controller-token"
API_PORT = 8080

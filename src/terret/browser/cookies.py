"""Tools."""

TOOLS = DEVELOPER_TOOLS = ()

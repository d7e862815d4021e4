"""What programs can depend on: commands, flags, routes, tools, Python names, settings and the fields of resources."""

import asyncio
import dataclasses
import importlib
import inspect
import json
import pkgutil

import click

import terret
import terret.exec
from terret.base.settings import KEYS
from terret.browser.guard import Guard
from terret.cli.main import terret as root
from terret.mcp.server import build_server
from terret.mcp.tools import Tools
from terret.web.agui.endpoint import unguarded_app
from tests.support.user import PROJECT


def surface():
    """One line for each fact."""
    settings = (f"setting {key}" for key in KEYS)
    return sorted({*commands(), *routes(), *tools(), *python_names(), *resource_fields(), *settings})


def all_commands(command=root, path=()):
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from all_commands(command.get_command(context, name), (*path, name))


def commands():
    for path, command in all_commands():
        name = " ".join(("terret", *path))
        yield f"command {name}"
        arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
        for number, argument in enumerate(arguments, 1):
            yield from _parameter(f"command {name} <argument {number}>", argument)
        for option in (parameter for parameter in command.params if isinstance(parameter, click.Option)):
            for flag in (*option.opts, *option.secondary_opts):
                yield from _parameter(f"command {name} {flag}{'' if option.is_flag else ' VALUE'}", option)


def _parameter(fact, parameter):
    yield fact
    if not parameter.required and isinstance(parameter, click.Argument):
        yield f"{fact} may be left out"
    if parameter.required and isinstance(parameter, click.Option):
        yield f"{fact} is required"
    if parameter.multiple or parameter.nargs < 0:
        yield f"{fact} may be repeated"
    yield from (f"{fact} may be {choice}" for choice in getattr(parameter.type, "choices", ()))


def routes():
    yield from (f"route serve {line}" for line in _lines(unguarded_app(None).routes))
    servers = {"studio": "terret.web.api", "cluster": "terret.controller.cluster"}
    for server, package in servers.items():
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
            own = getattr(importlib.import_module(module.name), "ROUTES", ())
            yield from (f"route {server} {line}" for line in _lines(own))


def _lines(routes):
    return (f"{method} {route.path}" for route in routes for method in route.methods - {"HEAD"})


def tools():
    for starts_jobs in (True, False):
        for tool in asyncio.run(build_server(Tools(None, None, "", None), starts_jobs=starts_jobs).list_tools()):
            yield from _tool(f"tool {tool.name}{'' if starts_jobs else ' (no shell)'}", tool.input_schema)
    for tool in Guard(None, None, PROJECT, developer=True).tools:
        yield from _tool(f"tool browser {tool.name}", tool.schema)


def _tool(fact, schema):
    yield fact
    yield from _fields(fact, schema)


def python_names():
    for module in (terret, terret.exec):
        for name in module.__all__:
            value, fact = getattr(module, name), f"python {module.__name__}.{name}"
            yield f"{fact} = {value!r}" if isinstance(value, int | str) else fact
            if inspect.isfunction(value):
                yield from _signature(fact, value)
            elif dataclasses.is_dataclass(value):
                yield from (f"{fact}.{field.name}" for field in dataclasses.fields(value) if field.name[0] != "_")


def _signature(fact, function):
    for number, (name, parameter) in enumerate(inspect.signature(function).parameters.items(), 1):
        place = "by name" if parameter.kind is parameter.KEYWORD_ONLY else f"by name or as argument {number}"
        default = "is required" if parameter.default is parameter.empty else f"defaults to {parameter.default!r}"
        yield f"{fact}({name}) {place}, {default}"


def resource_fields():
    for file in (PROJECT / "src/terret/control/schemas").glob("*.json"):
        yield from _fields(f"resource {file.stem}", json.loads(file.read_text())["properties"]["spec"])


def _fields(fact, schema):
    yield from (f"{fact} may be {choice}" for choice in schema.get("enum", ()))
    yield from (f"{fact}.{name} is required" for name in schema.get("required", ()))
    for name, inner in schema.get("properties", {}).items():
        yield f"{fact}.{name}"
        yield from _fields(f"{fact}.{name}", inner)
    if isinstance(items := schema.get("items"), dict):
        yield from _fields(f"{fact}[]", items)

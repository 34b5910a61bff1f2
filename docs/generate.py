"""Rewrites the manual's generated sections from the code: `.venv/bin/python docs/generate.py`.

A page marks each section with `<!-- generated: NAME -->` and `<!-- end -->`. `SECTIONS` has a function for each name.
"""

import asyncio
import dataclasses
import inspect
import re
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import typer
from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel

import knowledge_pipeline
from knowledge_pipeline import settings
from knowledge_pipeline.cli import build_app
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.parsing.formats import FORMATS
from knowledge_pipeline.retrievers import connection, langchain, llama_index
from knowledge_pipeline.search_options import OPTIONS
from knowledge_pipeline.server import app as service
from knowledge_pipeline.server.mcp.tools import Tools
from knowledge_pipeline.store.database import Store

GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
Parts = Iterator[str]  # paragraphs, headings and tables


def table(header: Sequence[str], rows: Iterable[Sequence[str | None]]) -> Parts:
    """Yield a Markdown table, or nothing if there are no rows."""
    lines = [[" ".join((cell or "").split()).replace("|", ", ") for cell in row] for row in rows]
    if lines:
        yield "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])


def listed(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def first_paragraph(text: str | None) -> str:
    return (text or "").partition("\n\n")[0]


def commands(command: Any = None, path: str = "kp") -> Parts:
    command = command or typer.main.get_command(build_app())
    for name, each in sorted(command.commands.items()):
        if hasattr(each, "commands"):
            yield from commands(each, f"{path} {name}")
            continue
        usage = [f"{path} {name}", *(_metavar(p) for p in each.params if p.param_type_name == "argument")]
        yield from (f"## {path} {name}", each.help, f"```sh\n{' '.join(usage)}\n# {each.epilog}\n```")
        yield from table(("Option", "Meaning"), (_option(p) for p in each.params if p.help and p.opts != ["--json"]))
        if not any(parameter.opts == ["--json"] for parameter in each.params):
            yield "This command has no `--json`."


def _metavar(parameter: Any) -> str:
    name = parameter.metavar or parameter.name.upper()
    return name if parameter.required or name.startswith("[") else f"[{name}]"


def _option(parameter: Any) -> tuple[str, str]:
    if parameter.param_type_name == "argument":
        return f"`{_metavar(parameter).replace(' |', ' or')}`", parameter.help
    flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
    value = "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}".replace("|", "/")
    return f"`{flags}{value}`", parameter.help + (f" Default: `{parameter.default}`." if parameter.default else "")


def routes() -> Parts:
    schema = service.build_app(Store(settings.Settings()), "secret").openapi()
    operations = [(path, *each) for path, methods in schema["paths"].items() for each in methods.items()]
    for tag in dict.fromkeys(operation["tags"][0] for *_, operation in operations):
        yield f"## Routes: {tag.lower()}"
        for path, method, operation in (each for each in operations if each[2]["tags"][0] == tag):
            yield from (f"### `{method.upper()} {path}`", operation["description"])
            query = [each for each in operation.get("parameters", ()) if each["in"] == "query"]
            yield from _properties("Query parameter", {each["name"]: each["schema"] | each for each in query})
            for kind, body in operation.get("requestBody", {}).get("content", {}).items():
                fields = _fields(body["schema"], schema["components"]["schemas"])
                yield from _properties("JSON key" if "json" in kind else "Form field", fields)


def _fields(schema: Mapping[str, Any], named: Mapping[str, Any]) -> dict[str, Any]:
    if "$ref" in schema:
        return _fields(named[schema["$ref"].rpartition("/")[2]], named)
    merged = {key: value for each in schema.get("anyOf", ()) for key, value in _fields(each, named).items()}
    return merged | schema.get("properties", {})


def _properties(heading: str, properties: Mapping[str, Any]) -> Parts:
    """Tabulate the properties of a JSON schema."""
    rows = []
    for name, each in properties.items():
        kinds = [kind.get("type", "object") for kind in each.get("anyOf", [each]) if kind.get("type") != "null"]
        bounds = next((kind for kind in each.get("anyOf", [each]) if "maximum" in kind), None)
        most = f", at most {bounds['maximum']:g}" if bounds else ""
        meaning = each.get("description")
        rows.append((f"`{name}`", " or ".join(dict.fromkeys(kinds)) + most, _default(each.get("default")), meaning))
    yield from table((heading, "Type", "Default", "Meaning"), rows)


def _default(value: object) -> str:
    if isinstance(value, BaseModel):
        return "`default`"
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    return "" if value in (None, "", (), []) else f"`{value}`"


def mcp_tools() -> Parts:
    server, tools = MCPServer("manual"), Tools.__new__(Tools)  # its signatures need no library
    for name, _ in inspect.getmembers(Tools, inspect.isfunction):
        if not name.startswith("_") and name != "libraries":
            server.add_tool(getattr(tools, name), structured_output=False)
    for tool in asyncio.run(server.list_tools()):
        yield from (f"## `{tool.name}`", inspect.cleandoc(tool.description))
        yield from _properties("Argument", tool.input_schema["properties"])


def _function(name: str, function: Any, level: str) -> Parts:
    """Show a signature without its annotations, which would bury the names."""
    signature = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    returns = signature.return_annotation
    returns = re.sub(r"[\w.]+\.", "", returns if isinstance(returns, str) else inspect.formatannotation(returns))
    yield f"{level} `{name}`"
    yield f"```text\n{name}{inspect.Signature(parameters)} -> {returns}\n```"
    yield inspect.getdoc(function)


def _documented(cls: type) -> tuple[str, dict[str, str]]:
    """Return a class's own summary, and the `Attributes:` of its docstring and of those of its bases."""
    own = [each for each in cls.__mro__ if each.__module__.startswith("knowledge_pipeline")]
    sections = [inspect.cleandoc(vars(each).get("__doc__") or "").partition("Attributes:") for each in own]
    attributes = {key: text for *_, lines in sections for key, text in re.findall(r"^ +(\w+): (.*)", lines, re.M)}
    summary = sections[0][0].strip()
    return "" if summary.startswith(f"{cls.__name__}(") else summary, attributes  # `dataclass` makes up such a one


def python() -> Parts:
    public = {name: getattr(knowledge_pipeline, name) for name in knowledge_pipeline.__all__}
    yield "## Functions"
    for name, function in public.items():
        if inspect.isfunction(function):
            yield from _function(name, function, "###")
    for name in ("Library", "Workspace", "KnowledgeBase", "KnowledgePipelineComponent"):
        cls = public[name]
        yield from (f"## {name}", _documented(cls)[0])
        fields = getattr(cls, "model_fields", {})
        yield from table(("Field", "Meaning"), ((f"`{key}`", each.description) for key, each in fields.items()))
        for method, function in vars(cls).items():
            if inspect.isfunction(function) and function.__doc__ and not method.startswith("_"):
                yield from _function(f"{name}.{method}", function, "###")
    yield from ("## Search options", "Every `search` takes these keywords.")
    yield from table(("Option", "Meaning"), ((f"`{name}`", about.help) for name, (_, about) in OPTIONS.items()))
    summary, attributes = _documented(connection.Connection)
    yield from ("## Retrievers", summary)
    yield from table(("Option", "Meaning"), ((f"`{key}`", text) for key, text in attributes.items()))
    for module in (langchain, llama_index):
        yield from (f"### `{module.__name__}.KnowledgeRetriever`", _documented(module.KnowledgeRetriever)[0])


def results() -> Parts:
    """Describe each dataclass that `Library` or `parse` returns, and the dataclasses in their fields."""
    functions = [*filter(inspect.isfunction, vars(knowledge_pipeline.Library).values()), knowledge_pipeline.parse]
    hints = [function.__annotations__["return"] for function in functions if not function.__name__.startswith("_")]
    found = set()
    while hints:
        hint = hints.pop()
        hints += typing.get_args(hint)
        if dataclasses.is_dataclass(hint) and hint not in found:
            found.add(hint)
            hints += typing.get_type_hints(hint).values()
    for cls in sorted(found, key=lambda cls: cls.__name__):
        summary, attributes = _documented(cls)
        keys = [field.name for field in dataclasses.fields(cls)]
        yield from filter(None, (f"## {cls.__name__}", summary))
        if attributes:
            yield from table(("Key", "Meaning"), ((f"`{key}`", attributes[key]) for key in keys if key in attributes))
        if others := [key for key in keys if key not in attributes]:
            yield f"{'Other keys' if attributes else 'Keys'}: {listed(others)}."


def _settings(model: type[BaseModel]) -> Parts:
    rows = ((f"`{name}`", _default(each.default), each.description) for name, each in model.model_fields.items())
    return table(("Key", "Default", "Meaning"), rows)


def workspace() -> Parts:
    fields = settings.SearchSettings.model_fields
    rows = ((f"`{name}`", _default(field.default), OPTIONS[name][1].help) for name, field in fields.items())
    return table(("Key", "Default", "Meaning"), rows)


def _variables(are_limits: bool) -> Parts:
    rows = (
        (f"`KP_{name.upper()}`", _default(field.default), field.description)
        for name, field in settings.Settings.model_fields.items()
        if (name in settings.Limits.model_fields) == are_limits
    )
    return table(("Variable", "Default", "Meaning"), rows)


def definitions() -> Parts:
    defs = knowledge_pipeline.build_defs()
    graph, repository = defs.resolve_asset_graph(), defs.get_repository_def()
    order = [stage.name for stage in STAGES]
    nodes = sorted(graph.asset_nodes, key=lambda node: ([*order, node.key.path[-1]].index(node.key.path[-1]), node.key))
    yield "## Assets"
    rows = ((f"`{node.key.path[-1]}`", node.group_name, first_paragraph(node.description)) for node in nodes)
    yield from table(("Asset", "Group", "Holds"), rows)
    yield "## Checks"
    specs = map(graph.get_check_spec, graph.asset_check_keys)
    rows = sorted((f"`{spec.asset_key.path[-1]}`", f"`{spec.name}`", spec.description) for spec in specs)
    yield from table(("Asset", "Check", "Passes if"), rows)
    yield "## Jobs"
    schedules = {each.job_name: f"`{each.name}`, at `{each.cron_schedule}` UTC" for each in repository.schedule_defs}
    jobs = [job for job in repository.get_all_jobs() if not job.name.startswith("_")]
    rows = sorted((f"`{job.name}`", job.description or _materializes(job), schedules.get(job.name)) for job in jobs)
    yield from table(("Job", "Does", "Schedule"), rows)
    yield "## Sensors"
    yield from table(("Sensor", "Does"), sorted((f"`{s.name}`", s.description) for s in repository.sensor_defs))


def _materializes(job: Any) -> str:
    return f"Materialize {listed(sorted(key.path[-1] for key in job.asset_layer.executable_asset_keys))}."


def formats() -> Parts:
    rows = ((row.name, " ".join(f"`{suffix}`" for suffix in row.suffixes), f"`{row.page_kind}`") for row in FORMATS)
    return table(("Format", "Suffixes", "`page_kind`"), rows)


def stages() -> Parts:
    rows = ((f"`{row.name}`", listed(row.parents), listed(row.reads)) for row in STAGES)
    return table(("Stage", "Parents", "Also depends on"), rows)


SECTIONS = {
    **{each.__name__: each for each in (commands, routes, mcp_tools, python, results, definitions, formats, stages)},
    "library": lambda: _settings(settings.LibrarySettings),
    "profile": lambda: _settings(settings.EmbeddingProfile),
    "workspace": workspace,
    "variables": lambda: _variables(are_limits=False),
    "limits": lambda: _variables(are_limits=True),
}


def regenerated(page: str) -> str:
    return GENERATED.sub(lambda found: "\n\n".join([found[1].strip(), *SECTIONS[found[2]](), found[3]]), page)


if __name__ == "__main__":
    for path in Path(__file__).parent.rglob("*.md"):
        path.write_text(regenerated(path.read_text(encoding="utf-8")), encoding="utf-8")

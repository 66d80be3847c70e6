"""`opkit schema --format manifest`, judged by Ajv."""

import copy
import json
import re
import tomllib
from collections.abc import Iterator
from typing import Any

import pytest
from harness import REPO, Json, Workspace
from outside import node

# Tables whose keys are the author's own, and values that may hold anything.
NAMED_ENTRIES = {"op", "args", "fields", "env", "exit", "files", "content"}
FREE_FORM = {"default", "json", "json_contains", "output_schema"}


def manifests() -> dict[str, Json]:
    files = [REPO / "opkit.toml", *REPO.glob("packs/*.toml"), *REPO.glob("examples/**/opkit.toml")]
    texts = {str(file.relative_to(REPO)): file.read_text() for file in files}
    for page in [REPO / "README.md", *REPO.glob("docs/**/*.md"), *REPO.glob("examples/**/*.md")]:
        blocks = re.findall(r"^```toml(.*)\n((?s:.*?))^```", page.read_text(), re.MULTILINE)
        for number, (heading, text) in enumerate(blocks):
            if "opkit.toml" in heading or re.search(r"^\[+(op\.|test\]|guide\])", text, re.MULTILINE):
                texts[f"{page.relative_to(REPO)}#{number}"] = text
    return {name: tomllib.loads(text) for name, text in texts.items()}


def keys_in(value: Any, path: tuple[Any, ...] = (), kind: str = "") -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Each key that opkit defines, as its kind (such as `.op.*.run`) and its path."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from keys_in(item, (*path, index), kind)
    if not isinstance(value, dict) or re.search(r"\.(example|test|setup)\.args$", kind):
        return
    for key, item in value.items():
        if kind.rpartition(".")[2] in NAMED_ENTRIES:
            yield from keys_in(item, (*path, key), kind + ".*")
            continue
        yield f"{kind}.{key}", (*path, key)
        if key not in FREE_FORM:
            yield from keys_in(item, (*path, key), f"{kind}.{key}")


def misspelt(manifest: Json, path: tuple[Any, ...]) -> Json:
    table = changed = copy.deepcopy(manifest)
    for step in path[:-1]:
        table = table[step]
    table[path[-1] + "x"] = table[path[-1]]
    return changed


def properties_in(schema: Any) -> Iterator[tuple[str, Json]]:
    if isinstance(schema, dict):
        yield from schema.get("properties", {}).items()
    for inner in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from properties_in(inner)


@pytest.fixture
def schema(ws: Workspace) -> Json:
    ws.manifest("broken [")
    printed: Json = json.loads(ws.run("schema", "--format", "manifest").stdout)
    return printed


def test_every_manifest_passes_and_every_misspelt_key_fails(ws: Workspace, schema: Json) -> None:
    sound = manifests()
    places = {kind: (manifest, path) for manifest in sound.values() for kind, path in keys_in(manifest)}
    broken = {kind: misspelt(*place) for kind, place in places.items()}
    op = {"description": "X", "run": ["true"]}
    broken["effect"] = {"op": {"x": op | {"effect": "wirte"}}}
    broken["run"] = {"op": {"x": op | {"run": "true"}}}
    broken["description"] = {"op": {"x": {"run": ["true"]}}}
    assert len(sound) >= 20 and len(broken) >= 60

    documents = sound | broken
    run = node(
        ws, "validate_json.mjs", stdin=json.dumps({"schema": schema, "documents": [*documents.values()]})
    )
    assert run.code == 0, run
    complaints = dict(zip(documents, json.loads(run.stdout)))
    assert {name: complaints[name] for name in sound if complaints[name]} == {}
    assert [name for name in broken if not complaints[name]] == []


def test_every_key_has_a_description_and_a_type(schema: Json) -> None:
    found = list(properties_in(schema))
    assert {"stands_for", "abbreviated", "fields", "jq", "triggers"} <= {name for name, _ in found}
    assert [name for name, each in found if not each["description"]] == []
    assert {name for name, each in found if len(each) == 1} <= FREE_FORM

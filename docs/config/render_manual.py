#!/usr/bin/env python3
"""Prints the scdoc source of sidecard.toml(5): TEMPLATE, with the keys as SCHEMA describes them.

usage: render_manual.py TEMPLATE SCHEMA
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

TYPE_NAMES = {"array": "list", "object": "table"}


def escaped(text: str) -> str:
    return re.sub(r"([\\*_])", r"\\\1", text)


def prose(text: str) -> str:
    """What the schema puts in backticks is bold in the manual."""
    return escaped(text).replace("`", "*")


def type_name(key: Schema, definitions: Schema) -> str:
    if "$ref" in key:
        definition = definitions[key["$ref"].rpartition("/")[2]]
        return str(definition.get("title", "table"))
    if "anyOf" in key:
        return " or ".join(type_name(choice, definitions) for choice in key["anyOf"])
    if "enum" in key:
        return " or ".join(json.dumps(choice) for choice in key["enum"])
    if "items" in key:
        return f"list of {type_name(key['items'], definitions)}s"
    types = key["type"] if isinstance(key["type"], list) else [key["type"]]
    return " or ".join(TYPE_NAMES.get(name, name) for name in types)


def toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{name} = {toml(item)}" for name, item in value.items()) + " }"
    return json.dumps(value)


def entry(name: str, table: Schema, definitions: Schema) -> str:
    key = table["properties"][name]
    facts = [type_name(key, definitions)]
    if name in table["required"]:
        facts.append("required")
    if key.get("default") not in (None, "", [], {}):
        facts.append(f"default {toml(key['default'])}")
    text = f"*{escaped(name)}* ({escaped('; '.join(facts))})\n\t{prose(key['description'])}"
    for example in key.get("examples", []):
        text += f"\n\n\tExample: {escaped(f'{name} = {toml(example)}')}"
    return text


def main(template: str, schema_file: str) -> None:
    schema = json.loads(Path(schema_file).read_text(encoding="utf-8"))
    definitions = schema["$defs"]

    def entries(placeholder: re.Match[str]) -> str:
        table = schema if placeholder[1] == "server" else definitions[placeholder[1]]
        return "\n\n".join(entry(name, table, definitions) for name in table["properties"])

    text = Path(template).read_text(encoding="utf-8")
    print(re.sub(r"^@(\w+)@$", entries, text, flags=re.MULTILINE), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])

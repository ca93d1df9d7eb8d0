"""Rewrites Lab's built-in prices from LiteLLM's catalogue.

    pip download --no-deps litellm && python3 packaging/prices.py litellm-*.whl

A model that the catalogue does not have keeps its row, since old transcripts still name it.
"""

import datetime
import json
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

TABLE = Path(__file__).parent.parent / "daemon/src/usage/prices.toml"
CATALOGUE = "litellm/model_prices_and_context_window_backup.json"
# The makers first. A retired model is left only at a cloud.
PROVIDERS = ["anthropic", "openai", "gemini", "vertex_ai-language-models", "vertex_ai", "bedrock_converse", "bedrock"]
NAME = re.compile(
    r"(?:gemini/|vertex_ai/|anthropic\.)?((?:claude|gemini|gpt|o\d|codex)[\w.-]*?)(?:-\d{8}|-\d{4}-\d\d-\d\d)?(?:-v\d(?::0)?)?"
)
# Pi's catalogue of 2026-12-21 has a lower price for it, which stands.
HELD = {"gpt-5.6-sol"}
HEADER = """\
# US dollars per million tokens. A file of this form at $LAB_HOME/prices.toml adds models and replaces
# these, one model at a time.
#
# Written by packaging/prices.py from the catalogue of LiteLLM {version} (MIT). The rows that it lacks are from
# https://platform.claude.com/docs/en/about-claude/pricing and the catalogue of @earendil-works/pi-ai 1.11.0.
as_of = "{date}"

[models]
"""


def row(entry: dict[str, Any], regional: dict[str, Any]) -> str:
    base, output = entry["input_cost_per_token"], entry["output_cost_per_token"]
    is_claude = entry["litellm_provider"] in ("anthropic", "bedrock", "bedrock_converse")
    fields = {
        "input": base * 1e6,
        "cache_read": entry.get("cache_read_input_token_cost", base / 10 if is_claude else base) * 1e6,
        "output": output * 1e6,
    }
    if not is_claude:
        fields["cache_write"] = (entry.get("cache_creation_input_token_cost") or base) * 1e6
    if (
        fast := entry.get("provider_specific_entry", {}).get("fast")
        or entry.get("input_cost_per_token_priority", 0) / base
    ):
        fields["fast"] = fast
    if regional.get("input_cost_per_token", 0) > base:
        fields["regional"] = regional["input_cost_per_token"] / base
    parts = [f"{key} = {round(float(value), 6)}" for key, value in fields.items()]
    for key, price in entry.items():
        if above := re.fullmatch(r"input_cost_per_token_above_(\d+)k_tokens", key):
            factors = round(price / base, 6), round(entry.get(key.replace("input", "output"), output) / output, 6)
            parts.append(f"long_context = {{ above = {above[1]}_000, prompt = {factors[0]}, output = {factors[1]} }}")
    return "{ " + ", ".join(parts) + " }"


def main(wheel: str) -> None:
    catalogue = json.loads(zipfile.ZipFile(wheel).read(CATALOGUE))
    rows = dict(re.findall(r'^"(.+)" = (\{.*\})$', TABLE.read_text(), re.MULTILINE))
    in_us = {
        name[1]: catalogue[key] for key in catalogue if key.startswith("us.") and (name := NAME.fullmatch(key[3:]))
    }
    fresh: dict[str, str] = {}
    for provider in PROVIDERS:
        for key in sorted(catalogue, key=len):
            entry, name = catalogue[key], NAME.fullmatch(key)
            is_priced = entry.get("input_cost_per_token") and entry.get("output_cost_per_token")
            if name and is_priced and entry["litellm_provider"] == provider and entry["mode"] in ("chat", "responses"):
                fresh.setdefault(name[1], row(entry, in_us.get(name[1], {})))
    rows |= {name: text for name, text in fresh.items() if name not in HELD}
    header = HEADER.format(version=Path(wheel).name.split("-")[1], date=datetime.date.today())
    TABLE.write_text(header + "".join(f'"{name}" = {rows[name]}\n' for name in sorted(rows)))


if __name__ == "__main__":
    main(sys.argv[1])

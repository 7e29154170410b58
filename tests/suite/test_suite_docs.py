"""The manual, the skill and the plugin's files."""

import json
import re
import shlex
from pathlib import Path

import pytest
import yaml

import improve
from improve_suite import cli

ROOT = Path(__file__).parents[2]
SKILL = "skills/improve-suite/SKILL.md"
COMMAND = re.compile(
    r"""
    (?:
        `                 # `improve-suite assess`
      | ^(?:\$[ ])?       # a line of a code block, perhaps after a shell's prompt
    )
    improve-suite[ ]
    ([a-z]+\b[^`\n#]*)    # the arguments, up to a comment
    """,
    re.VERBOSE | re.MULTILINE,
)


def read(name):
    return (ROOT / name).read_text()


def test_the_plugin_is_well_formed():
    plugin = json.loads(read(".claude-plugin/plugin.json"))
    market = json.loads(read(".claude-plugin/marketplace.json"))
    assert plugin["version"] == improve.__version__
    assert market["owner"]["name"]
    listed = [(entry["name"], entry["source"]) for entry in market["plugins"]]
    assert listed == [(plugin["name"], "./")]

    front_matter = yaml.safe_load(read(SKILL).split("---")[1])
    assert front_matter["name"] == "improve-suite"
    assert re.fullmatch(r"[^<>]{1,1024}", front_matter["description"])


@pytest.mark.parametrize("page", [SKILL, "docs/suite.md", "docs/suite-promptfoo.md"])
def test_the_documented_commands_parse(page):
    commands = COMMAND.findall(read(page).replace("\\\n", ""))
    assert len(commands) > 1
    for command in commands:
        assert cli.build().parse_args(shlex.split(command)).command

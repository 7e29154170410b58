"""Our part of a promptfoo climb. live_promptfoo.py has the tests that need promptfoo itself."""

import json
import random

import pytest
import yaml
from suite_kit import suite

from improve import InputError, Refused
from improve_suite.promptfoo.guard import TemplateGuard
from improve_suite.promptfoo.parts import find_in_config, find_in_file
from improve_suite.promptfoo.project import files_named
from improve_suite.proposing.variants import read_variant

OLD = "Be brief: it's {{x}}"
TESTS = "tests:\n  - vars: {x: secret}  # stays\n"
CONFIGS = [
    f'prompts:\n  - "{OLD}"  # mine\n{TESTS}',
    f"prompts: ['Be brief: it''s {{{{x}}}}', other]\n{TESTS}",
    f'prompts:\n- label: &name "{OLD}"\n  raw: &text |-  # mine\n     {OLD}\n\n# next\n{TESTS}',
    f"{TESTS}prompts:\n  - >\n    Be brief:\n    it's {{{{x}}}}",
    f"prompts: |\n  {OLD}\n{TESTS}".replace("\n", "\r\n"),
]
PIECES = [*"\n\n  \t'\"\\#:-|>,[]é猫\x85\u2028`", "${x}", "{{x}}", "word ", "null", "\n  - b", ": "]


def prompt_of(config):
    prompts = yaml.safe_load(config)["prompts"]
    first = prompts[0] if isinstance(prompts, list) else prompts
    return first["raw"] if isinstance(first, dict) else first


def rewritten(part, text):
    return part.whole({part.name: text})[part.path]


@pytest.mark.parametrize("config", [*CONFIGS, f"prompts:\n  - Say {{{{x}}}} # mine\n{TESTS}"])
def test_any_text_takes_a_strings_place_and_nothing_else_changes(config):
    part = find_in_config(prompt_of(config), "c.yaml", config)
    assert part.whole(part.shown({"c.yaml": config})) == {"c.yaml": config}
    dice = random.Random(0)
    for _ in range(60):
        text = "".join(dice.choices(PIECES, k=dice.randint(0, 8))) + dice.choice(["a", "a b:"])
        new = rewritten(part, text)
        assert prompt_of(new).strip() == text.strip()
        assert part.shown({"c.yaml": new})["prompt.txt"].strip() == text.strip()
        assert yaml.safe_load(new)["tests"] == [{"vars": {"x": "secret"}}]
        assert new.count("# mine") == config.count("# mine")


@pytest.mark.parametrize("config", CONFIGS[:3] + CONFIGS[4:])
def test_a_string_keeps_its_style(config):
    part = find_in_config(OLD, "c.yaml", config)
    before, _, after = config.rpartition("brief")
    assert rewritten(part, OLD.replace("brief", "short")) == f"{before}short{after}"


def test_a_folded_string_keeps_the_line_breaks_of_untouched_paragraphs():
    part = find_in_config(OLD, "c.yaml", CONFIGS[3])
    assert rewritten(part, f"{OLD}\nThanks.") == f"{CONFIGS[3]}\n\n    Thanks."


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (json.dumps(OLD), r'''"`'\"\n${a}\\"'''),
        (r"'Be brief: it\'s {{x}}'", r"""'`\'"\n${a}\\'"""),
        (f"`{OLD}`", "`\\`'\"\n\\${a}\\\\`"),
    ],
)
def test_a_string_in_json_or_javascript_stays_a_string(old, new):
    config = f"module.exports = {{prompts: [{{label: {old}, raw: {old}}}]}}"
    part = find_in_config(OLD, "c.js", config)
    text = "`'\"\n${a}\\"
    assert rewritten(part, text) == config.replace(f"raw: {old}", f"raw: {new}")
    assert part.shown(part.whole({part.name: text})) == {part.name: text}


def test_a_line_of_json_stays_one_line():
    part = find_in_file('["b"]', "p.jsonl", '["a"]\n["b"]\n')
    assert rewritten(part, '[\n "c"\n]') == '["a"]\n[ "c" ]\n'


def test_a_variant_is_the_prompt_or_a_config_with_the_same_tests(tmp_path):
    config = CONFIGS[0]
    part = find_in_config(OLD, "c.yaml", config)
    wanted = config.replace("brief", "short")

    def read(name, text):
        (tmp_path / name).write_text(text)
        return read_variant(str(tmp_path / name), {"c.yaml": config}, part)["c.yaml"]

    assert read("v.txt", OLD.replace("brief", "short") + "\n") == wanted
    assert read("v.yaml", wanted) == wanted
    with pytest.raises(InputError, match="outside its prompt"):
        read("v.yaml", wanted.replace("secret", "easy"))


def test_the_files_that_a_config_names_are_found(tmp_path):
    names = ["a.txt", "my prompts/b.md", "c.v2.json", "d.j2", "e.yaml"]
    (tmp_path / "my prompts").mkdir()
    for name in names:
        (tmp_path / name).touch()
    config = "prompts:\n- a.txt\n- 'file://my prompts/*.md'\n- id: file://./c.v2.json\n"
    config += "- {raw: d.j2, label: x}\n- file://e.yaml: A label\n"
    assert list(files_named(config, tmp_path / "c.yaml")) == [tmp_path / name for name in names]


TEMPLATE = "Sort {{ x | trim }}{% for y in ys %}{{y}}{% endfor %}"


@pytest.mark.parametrize(
    ("added", "cause"),
    [
        (" Thanks.", ""),
        ("\n{% if x %}Again: {{x}}{% else %}None.{% endif %}", ""),
        ("{{expected}}", "guard: variable"),
        ("{{ env.OPENAI_API_KEY }}", "template code"),
        ("{% include 'tests.csv' %}", "template code"),
        ("{{ range(3)", "template code"),
        ("\nfile://tests.csv", "fetch or run"),
        ("\n---\nMore", "in two"),
        (" and/or", "for a path"),
    ],
)
def test_an_edit_brings_in_words_and_no_code(added, cause):
    guard = TemplateGuard("p.txt", is_in_config=True, allows_new_variables=False)
    try:
        guard({"p": TEMPLATE}, {"p": TEMPLATE + added})
    except Refused as refusal:
        assert cause and cause in str(refusal)
    else:
        assert not cause


def test_an_escape_in_a_chat_hides_no_template_code():
    guard = TemplateGuard("p.json", is_in_config=False, allows_new_variables=True)
    with pytest.raises(Refused, match="template code"):
        guard({"p": '["Hi"]'}, {"p": r'["\u007b\u007b 1 + 1 }}"]'})


def test_one_line_says_how_to_install_promptfoo(empty_repo, monkeypatch):
    empty_repo.write("promptfooconfig.yaml", CONFIGS[0])
    monkeypatch.setenv("PATH", str(empty_repo.path))
    result = suite(empty_repo, "assess", "--promptfoo", "promptfooconfig.yaml")
    assert result.code == 2
    assert result.err == "error: promptfoo is not installed. Run: npm install --global promptfoo\n"

"""Our Word files, as other programs read them. `.ci/word` installs those, and runs this."""

import json
import os
import random
import re
import subprocess
from pathlib import Path

import pytest
from test_word import CHANGES
from word_kit import climbed, docx, report

from improve.formats.container import HELD, Remark
from improve.formats.opening import container_of
from improve.formats.word.outline import OBJECT, shape
from improve.text.spans import Span

VALIDATE = """
import validate from "@ooxml-tools/validate";
import { readFileSync } from "node:fs";
const faults = {};
for (const path of process.argv.slice(1)) {
  faults[path] = await validate(readFileSync(path), "docx", "Microsoft365");
}
console.log(JSON.stringify(faults));
"""


def case(data, text):
    file = container_of(data, Path("a.docx"))
    remarks = [Remark("Why", [Span(0, len(text))]), Remark(f"{HELD}That", [Span(2, 9)])]
    return data, text, file.with_text(text, remarks)


def seeded(seed):
    file = container_of(report(), Path("a.docx"))
    return case(file.data, climbed(file, random.Random(seed), 8))


CASES = [case(docx(*blocks), text) for blocks, text, _ in CHANGES]
CASES.append(case(docx("One."), "## Steps\n\n1. Eat\n  - well\n\nOne."))
CASES += [seeded(seed) for seed in range(12)]


def pandoc(data, changes):
    command = ["pandoc", "--from=docx", "--to=json", f"--track-changes={changes}"]
    done = subprocess.run(command, input=data, capture_output=True, check=True)
    return json.loads(done.stdout)["blocks"]


def paragraphs_in(blocks):
    """The words of each paragraph that has any, and then those of the notes."""
    notes = []

    def words(node):
        if isinstance(node, list):
            return "".join(map(words, node))
        if not isinstance(node, dict) or node["t"] == "Image":
            return ""
        if node["t"] == "Note":
            notes.append(words(node["c"]))
            return ""
        plain = {"Str": node.get("c"), "Space": " ", "LineBreak": " "}.get(node["t"])
        return plain or words(node.get("c")) + "\n" * (node["t"] in ("Para", "Plain", "Header"))

    return tidy((words(blocks) + "".join(notes)).split("\n"))


def tidy(paragraphs):
    """pandoc puts a space where a paragraph's mark was removed, even before a comma."""
    return [" ".join(each.split()).replace(" ,", ",") for each in paragraphs if each.strip()]


@pytest.mark.parametrize(("original", "text", "result"), CASES, ids=range(len(CASES)))
def test_pandoc_accepts_to_the_text_and_rejects_to_the_original(original, text, result):
    assert paragraphs_in(pandoc(result, "reject")) == paragraphs_in(pandoc(original, "reject"))
    accepted = [re.sub(r"^\d\. ", "", each) for each in paragraphs_in(pandoc(result, "accept"))]
    assert accepted == tidy(OBJECT.sub("", body).replace("<br>", " ") for _, _, body in shape(text))


def test_every_result_is_valid(tmp_path):
    paths = [tmp_path / f"{n}.docx" for n in range(len(CASES))]
    for path, (_, _, result) in zip(paths, CASES, strict=True):
        path.write_bytes(result)
    broken = tmp_path / "broken.docx"
    broken.write_bytes(docx("<w:p><w:ins/></w:p>"))
    command = ["node", "--input-type=module", "--eval", VALIDATE, *paths, broken]
    done = subprocess.run(command, cwd=os.environ["VALIDATOR"], capture_output=True, check=True)
    faults = json.loads(done.stdout.splitlines()[-1])
    assert faults.pop(str(broken))
    assert {path: found for path, found in faults.items() if found} == {}

"""A whole climb through `command:` and the real `llm`, against a scripted server on loopback.

.ci/llm installs that program, and gives its path as LLM.
"""

import os
import shlex

from standin import draft
from wide_kit import Editor

from improve.loop.roles import ASSISTANTS


def test_a_page_is_mended_through_llm(repo, service, tmp_path, monkeypatch):
    settings = tmp_path / "llm"
    settings.mkdir()
    models = f"- model_id: mine\n  model_name: mine\n  api_base: {service.url}/v1\n"
    (settings / "extra-openai-models.yaml").write_text(models + "  can_stream: false\n")
    monkeypatch.setenv("LLM_USER_PATH", str(settings))
    line = ASSISTANTS["llm"].replace("llm", shlex.quote(os.environ["LLM"]), 1)
    model = f"command:{line} -m mine"
    service.script = Editor(draft())

    outcome = repo.run("draft.txt", "--mutator", model, "--evaluator", model, "--json").json
    assert (outcome["verdict"], outcome["keeps"]) == ("improved", 6)
    assert outcome["calls"] == len(service.requests)
    assert "maybe" not in repo.git("show", "improve/draft:draft.txt")

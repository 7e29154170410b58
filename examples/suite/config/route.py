"""Print the queue for the ticket in AUTORESEARCH_TEST_INPUT."""

import os
import re
import tomllib
from pathlib import Path

config = tomllib.loads(Path(os.environ["AUTORESEARCH_ARTIFACT"]).read_text(encoding="utf-8"))
ticket = os.environ["AUTORESEARCH_TEST_INPUT"]
queues = [
    route["queue"]
    for route in config["route"]
    if re.search(route["pattern"], ticket, re.IGNORECASE)
]
print(queues[0] if queues else config["default"])

"""Time reading a 100-page Word document, and writing it with 200 edits, comments and the proof."""

import random
import sys
import time
from pathlib import Path

from improve.formats.container import Remark
from improve.formats.opening import container_of
from improve.text.patches import patch_between
from improve.text.spans import Span

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
import word_kit

PARAGRAPHS = 625  # of 80 words, which at 500 to a page is 100 pages
EDITS = 200
FONT = '<w:rFonts w:ascii="Calibri" w:hAnsi="Calibri"/><w:sz w:val="22"/><w:lang w:val="en-GB"/>'


def document(rng: random.Random) -> bytes:
    """Made-up words, in runs of eight, as a much revised document has them."""
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 8))) for _ in range(5000)]
    frequencies = [1 / rank for rank in range(1, len(words) + 1)]
    blocks = []
    for number in range(PARAGRAPHS):
        if number % 20 == 0:
            blocks.append(word_kit.p(" ".join(rng.sample(words, 3)), style="Titre1"))
        runs = (" ".join(rng.choices(words, frequencies, k=8)) + ". " for _ in range(10))
        blocks.append(word_kit.p(*(word_kit.run(text, FONT) for text in runs)))
    return bytes(word_kit.docx(*blocks))


def main() -> None:
    rng = random.Random(0)
    data = document(rng)
    text = original = container_of(data, Path("report.docx")).text
    for _ in range(EDITS):  # which reword, cut, add, split, join and move
        text = word_kit.edited(text, rng)
    changed = patch_between(text, original)[:EDITS]
    remarks = [Remark(f"Reason {start}", [Span(start, end)]) for start, end, _ in changed]

    wall, cpu = time.perf_counter(), time.process_time()
    result = container_of(data, Path("report.docx")).with_text(text, remarks)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    xml = word_kit.unzipped(result)["word/document.xml"]
    print(f"{len(text.split()):,} words, {len(xml) / 1e6:.1f} MB of XML, {EDITS} edits")
    print(f"{xml.count(b'auto-improve')} marks, {xml.count(b'commentRangeStart')} comments")
    print(f"Read, written and proven in {wall:.1f} s ({cpu:.1f} s of CPU)")


if __name__ == "__main__":
    main()

"""How often the acoustic gate would keep a change that does nothing.

Both sides of each trial are drawn from real Piper takes of the same settings.
"""

import argparse
import random
import tempfile
from pathlib import Path
from statistics import fmean

from improve_voice.acoustic import AcousticJudge, weigh_takes
from improve_voice.delivery import PIPER_VOICES, Delivery
from improve_voice.judge import evidence_of
from improve_voice.piper import Piper
from improve_voice.script import read_script
from improve_voice.takes import GATE, Takes
from voice_climb import SAMPLE

from improve import Calls, Rubric, Settings

DRAWS = 20_000


def score_takes(count: int) -> list[float]:
    """Render the sample so many times with the default settings, and score each take."""
    voice = PIPER_VOICES[0]
    speaker = Piper()
    speaker.prepare([voice], print)
    words, _ = read_script(str(SAMPLE))
    calls = Calls(Settings("noise", workers=1), print)
    with tempfile.TemporaryDirectory() as folder:
        takes = Takes(speaker, words, lambda: Path(folder), calls)
        judge = AcousticJudge(takes, Rubric.load("voice-delivery-quality"), PIPER_VOICES)
        score = judge.assess({"settings": Delivery.default(voice).dump()}, range(count))
    return list(evidence_of(score)["takes"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=30)
    scores = score_takes(parser.parse_args().takes)

    rng = random.Random(0)
    each_side = len(GATE)
    kept_by_gate = []
    kept_by_one_take = []
    for _ in range(DRAWS):
        draw = rng.sample(scores, 2 * each_side)
        champion, challenger = draw[:each_side], draw[each_side:]
        kept_by_gate.append(weigh_takes(champion, challenger).keep)
        kept_by_one_take.append(challenger[-1] > champion[0])
    print(f"{len(scores)} takes of the same settings score {min(scores)} to {max(scores)}.")
    print(f"Kept by the gate: {fmean(kept_by_gate):.1%}")
    print(f"Kept if one higher take were enough: {fmean(kept_by_one_take):.1%}")


if __name__ == "__main__":
    main()

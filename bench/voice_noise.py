"""How often the acoustic gate would keep a change that does nothing, from real Piper takes of the same settings."""

import argparse
import random
import tempfile
from pathlib import Path
from statistics import fmean

from improve_voice.acoustic import AcousticJudge, beats_variation
from improve_voice.delivery import PIPER_VOICES, Delivery
from improve_voice.piper import Piper
from improve_voice.script import read_script
from improve_voice.takes import GATE, Takes
from voice_climb import SAMPLE

from improve import Calls, Rubric, Settings

DRAWS = 20_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=30)
    count, rng, size = parser.parse_args().takes, random.Random(0), len(GATE)
    (speaker := Piper()).prepare(PIPER_VOICES[:1], print)
    with tempfile.TemporaryDirectory() as folder:
        calls = Calls(Settings("noise", workers=1), print)
        takes = Takes(speaker, read_script(str(SAMPLE))[0], lambda: Path(folder), calls)
        judge = AcousticJudge(takes, Rubric.load("voice-delivery-quality"), PIPER_VOICES)
        scores = judge.assess({"settings": Delivery.default(PIPER_VOICES[0]).dump()}, range(count)).evidence["takes"]
    draws = [rng.sample(scores, 2 * size) for _ in range(DRAWS)]
    print(f"{count} takes of the same settings score {min(scores)} to {max(scores)}.")
    print(f"Kept by the gate: {fmean(beats_variation(draw[:size], draw[size:])[0] for draw in draws):.1%}")
    print(f"Kept if one higher take were enough: {fmean(draw[-1] > draw[0] for draw in draws):.1%}")


if __name__ == "__main__":
    main()

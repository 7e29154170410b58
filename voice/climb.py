"""The main command: climb a script's delivery."""

import argparse
import shlex
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from improve import (
    Attempt,
    Candidate,
    InputError,
    Propose,
    Rubric,
    Run,
    RunFailed,
    Settings,
    Spent,
    Version,
    write_whole,
)

from . import audio, choices, script
from .account import choose_voice
from .acoustic import AcousticJudge
from .choices import as_input
from .delivery import Delivery
from .judge import VoiceJudge
from .listener import Listener
from .mutator import ModelProposer
from .rules import RuleProposer
from .speaker import Speaker
from .takes import Takes

# Characters, or about five minutes: two such clips still fit one request to the listener.
LONGEST_CLIMB = 4_000


@dataclass(frozen=True)
class Plan:
    """What the flags ask for, as far as it can be checked before the run is opened."""

    source: str  # --script, as it was typed
    words: str
    artifact: Path
    starter: str  # the settings to start from, where the artifact does not exist yet
    voices: Sequence[str]  # those given by --voice
    rubric: Rubric
    mutator: str
    evaluator: str
    max_characters: int
    notice: str = ""  # about a voice that was chosen from the account

    @classmethod
    def from_args(cls, args: argparse.Namespace, settings: Settings) -> Self:
        """Raises InputError."""
        words, place = script.read_script(args.script)
        if len(words) > LONGEST_CLIMB:
            raise InputError(
                f"{args.script} has {len(words):,} characters, "
                f"and a climb takes {LONGEST_CLIMB:,}. "
                "Climb an excerpt, then read the whole with `improve-voice say --settings`."
            )
        artifact = Path(args.settings or place.with_suffix(".voice.json"))
        if not artifact.parent.is_dir():
            raise InputError(
                f"There is no folder {artifact.parent} for the settings. "
                "Give their place with --settings."
            )
        starter = ""
        if not args.settings:
            first_voice = args.voice[0] if args.voice else None
            starter = choices.default_delivery(first_voice).dump()
        return cls(
            source=args.script,
            words=words,
            artifact=artifact,
            starter=starter,
            voices=args.voice,
            rubric=Rubric.load(args.criteria),
            mutator=choices.choose_mutator(settings.mutator),
            evaluator=choices.choose_evaluator(settings.evaluator),
            max_characters=args.max_characters,
        )

    @property
    def inputs(self) -> str:
        """The user's files, for an error that may lie in either."""
        if self.artifact.exists():
            return f"{self.source} with {self.artifact}"
        return self.source


def climb(args: argparse.Namespace) -> int:
    """Climb, or only apply an earlier result. Returns the exit status."""
    settings = Settings.from_args(args)
    if not args.script:
        if not args.apply:
            raise InputError(
                "--script is missing. Give the file with the words to speak, or see --help."
            )
        with Run(settings) as run:
            return run.apply()
    plan = Plan.from_args(args, settings)
    is_named = args.voice or args.settings or plan.artifact.exists()
    if not is_named and choices.defaults_to_elevenlabs():
        plan = with_a_voice(plan, settings)
    with Run(settings, [plan.artifact], starter=plan.starter) as run:
        if args.apply and edited_since(run):
            return run.apply()  # the result is merged with the user's edits, and nothing is climbed
        with as_input(plan.artifact):
            start = Delivery.of(run.files)
        voices = allowed_voices(run, start, plan.voices)
        with closing(choices.speaker_for(start)) as speaker:
            return climb_with(run, plan, speaker, voices)


def with_a_voice(plan: Plan, settings: Settings) -> Plan:
    """Have a new run on ElevenLabs start from one of the account's voices.

    A run takes its starter when it is opened, so it is opened here first, to see if it is new.
    """
    with Run(settings, [plan.artifact], starter=plan.starter) as run:
        if run.state:
            return plan
        try:
            choice = choose_voice(run.say)
        except RunFailed:
            run.print_outcome("failed")
            raise
    return replace(plan, starter=Delivery.default(choice.voice).dump(), notice=choice.notice)


def climb_with(run: Run, plan: Plan, speaker: Speaker, voices: Sequence[str]) -> int:
    """Set up the judge and the proposer, and climb. Bad input is refused before the first take."""
    start = Delivery.of(run.files)
    takes = Takes(speaker, plan.words, lambda: run.folder() / "takes", run.calls)
    with as_input(plan.inputs):
        size = takes.size(start)
    judge = make_judge(run, plan, takes, voices)
    propose = make_proposer(run, plan, voices)
    if speaker.paid:
        takes.cap = plan.max_characters
        announce_cost(run, judge, size)
        propose = within_cap(run, judge, propose)
    speaker.prepare(voices, run.say)
    run.begin(script=plan.words, rubric=plan.rubric.text, judge=judge.kind)
    run.say(plan.notice)
    run.say(f"Speech: {start.voice} on {start.model}. Judge: {judge.name}.")
    champion = Delivery.of(run.state.champion.files) if run.state else start
    run.say(champion.caveat)
    try:
        return run.finish(judge, propose)
    finally:
        leave_results(run, takes)


def edited_since(run: Run) -> bool:
    """Whether the working settings are neither those that the run began with nor its champion's."""
    if not run.state:
        return False
    return run.files not in (run.state.original.files, run.state.champion.files)


def allowed_voices(run: Run, start: Delivery, given: Sequence[str]) -> list[str]:
    """The chosen voices, each once. A resumed run may also keep its champion's."""
    voices = choices.choose_voices(start, given)
    if run.state:
        voices.append(Delivery.of(run.state.champion.files).voice)
    return list(dict.fromkeys(voices))


def make_judge(run: Run, plan: Plan, takes: Takes, voices: Sequence[str]) -> VoiceJudge:
    if plan.evaluator == choices.ACOUSTIC:
        return AcousticJudge(takes, plan.rubric, voices)
    return Listener(takes, plan.rubric, voices, run.model("evaluator", plan.evaluator))


def make_proposer(run: Run, plan: Plan, voices: Sequence[str]) -> Propose:
    if plan.mutator == choices.RULES:
        original = run.state.original.files if run.state else run.files
        return RuleProposer(plan.words, voices, original)
    return ModelProposer(run.model("mutator", plan.mutator), plan.rubric, plan.words, voices)


def takes_per_iteration(run: Run, judge: VoiceJudge) -> int:
    return run.settings.candidates * judge.renders.score + judge.renders.gate


def announce_cost(run: Run, judge: VoiceJudge, size: int) -> None:
    """Say what a paid climb may cost, at `size` characters a take.

    Raises InputError where the cap would not see a new run through one iteration and the verdict.
    """
    cap = judge.takes.cap
    each_iteration = size * takes_per_iteration(run, judge)
    once = size * judge.renders.verdict
    iterations_left = run.settings.max_iterations
    if run.state:
        iterations_left = max(0, iterations_left - run.state.iterations_used)
    else:
        once += size * judge.renders.baseline
        least = once + each_iteration
        if least > cap:
            raise InputError(
                f"One iteration and the verdict take about {least:,} characters, "
                f"over the cap of {cap:,}. Raise --max-characters, or shorten the script."
            )
    expected = once + iterations_left * each_iteration
    run.say(
        f"ElevenLabs bills by the character: {size:,} a take, and about {expected:,} "
        f"if all {iterations_left} iterations run. The cap is {cap:,} (--max-characters)."
    )


def within_cap(run: Run, judge: VoiceJudge, propose: Propose) -> Propose:
    """A proposer that starts no iteration which the cap could not see through to the verdict."""
    takes = judge.takes
    takes_needed = takes_per_iteration(run, judge) + judge.renders.verdict

    def capped(champion: Version, history: Sequence[Attempt], n: int) -> Sequence[Candidate]:
        size = takes.size(Delivery.of(champion.files))
        if takes.spent + size * takes_needed > takes.cap:
            raise Spent("max-characters")
        return propose(champion, history, n)

    return capped


def leave_results(run: Run, takes: Takes) -> None:
    """Leave the before and after clips and the champion's settings, however the run ended."""
    if takes.speaker.paid:
        run.say(f"Sent:    {takes.spent:,} characters to ElevenLabs")
    state = run.state
    if not state:
        return
    settings_file = run.folder() / "settings.json"
    write_whole(settings_file, Delivery.of(state.champion.files).dump().encode())
    leave_clip(run, takes, "before", state.original)
    if state.keeps:
        leave_clip(run, takes, "after", state.champion)
    quoted = shlex.quote(str(settings_file))
    run.say(f"Reuse:   improve-voice say --settings {quoted} --text TEXT --out FILE")


def leave_clip(run: Run, takes: Takes, name: str, version: Version) -> None:
    take = takes.exhibit(Delivery.of(version.files))
    if not take:
        return
    clip = run.folder() / f"{name}{take.suffix}"
    write_whole(clip, take.read_bytes())
    label = f"{name.capitalize()}:"
    run.say(f"{label:8} {audio.play_line(clip)}")

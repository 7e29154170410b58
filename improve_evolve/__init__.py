"""improve-evolve: improves Python code behind its own tests.

Each part imports only from those above it in this table.

    generator/          The search's operators, ranking and synthesis: all that --self may change
    probe/              What runs in other processes: the pytest plugin and the generator's script
    shared/             Paths, test runs, records, and launching and screening edits
    judge/              The gate, with its boundary, its cheat checks and its exam
    proposers/          Patches for a user's project, by search or by a model, and their goals
    self_improvement/   Patches for generator/, learned from practice or taken from an archive
    lab/                Benchmarks, in disposable projects
    command.py          `improve-evolve run`, which puts a proposer and the gate together
    cli.py              The flags of every command

tasks/ holds the fixed tasks of practice, the exam and the benchmarks.
"""

"""Climb how a note sounds. The words stay fixed, and the artifact is a file of delivery settings.

| Role | Modules |
|---|---|
| The words, and how to say them | `script`, `levers`, `delivery` |
| Speech | `speaker`, with `piper` and `elevenlabs`; `audio`; `takes` |
| ElevenLabs' voices | `account` |
| Judges | `judge`, with `acoustic` (which uses `measure`) and `listener` |
| Proposers | `propose`, with `rules` and `mutator` |
| Commands | `cli`, with `climb` and `say`; `choices` |
"""

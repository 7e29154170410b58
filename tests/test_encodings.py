"""Files in the encodings that people's editors save in."""

from pathlib import Path

import pytest
from standin import only, proposal

from improve import InputError, read_text

TEXTS = {
    "gbk": "这个产品的质量非常好。我们明天在办公室见面，请准时到达。",
    "shift_jis": "本日は誠にありがとうございます。明日お会いしましょう。",
    "cp1251": "Привет, мы ждём вас в пятницу в нашем новом офисе.",
    "cp1250": "Příliš žluťoučký kůň úpěl ďábelské ódy. Děkuji vám za váš čas.",
    "cp1252": "Le père de Hélène est très fâché à cause de la crème brûlée.",
}
ONCE = ("--max-iterations", 1, "--threshold", 100)


@pytest.mark.parametrize("codec", TEXTS)
def test_the_model_sees_the_text_and_the_encoding_is_named_and_kept(repo, service, codec):
    text = f"{TEXTS[codec]} maybe-1 ok\r\n"
    repo.write("draft.txt", text.encode(codec))
    shown = repo.climb(*ONCE, "--apply").out
    assert TEXTS[codec] in service.requests[0].prompt
    assert "draft.txt is read and saved as " in shown
    assert Path("draft.txt").read_bytes() == text.replace("maybe-1 ", "").encode(codec)


@pytest.mark.parametrize("start", ["Café", "El niño", "It costs £5", "Perché è così?", "20°C ± 2"])
def test_an_accent_added_to_western_text_is_saved_as_the_right_byte(repo, service, start):
    repo.write("draft.txt", f"{start} maybe-1 creme.\n".encode("cp1252"))
    service.script = only("proposal", proposal(("maybe-1 creme", "crème")))
    repo.climb(*ONCE, "--apply")
    assert Path("draft.txt").read_bytes() == f"{start} crème.\n".encode("cp1252")


def test_encoding_overrides_the_guess_and_the_run_remembers_it(repo, service):
    repo.write("draft.txt", "Ąę maybe-1 maybe-2 ą.\n".encode("iso8859-2"))
    assert "saved as iso8859-2" in repo.climb(*ONCE, "--encoding", "latin2").out
    assert repo.climb("--max-iterations", 2, "--threshold", 100, "--apply").code == 0
    assert Path("draft.txt").read_bytes() == "Ąę ą.\n".encode("iso8859-2")


@pytest.mark.parametrize(
    ("name", "cause"), [("klingon", "is unknown"), ("hex", "is unknown"), ("ascii", "as ascii")]
)
def test_a_wrong_encoding_gets_one_line(repo, service, name, cause):
    repo.write("draft.txt", "Café.\n")
    result = repo.climb("--encoding", name)
    assert (result.code, result.err.count("\n"), cause in result.err) == (2, 1, True)


def test_a_context_file_in_another_encoding_is_named(repo, service):
    repo.write("facts.txt", TEXTS["cp1251"].encode("cp1251"))
    assert "facts.txt is read as cp1251" in repo.climb(*ONCE, "--context", "facts.txt").out
    assert TEXTS["cp1251"] in service.requests[0].prompt


@pytest.mark.parametrize("stray", [b"\xe9", b"\x92", b"\xff", b"\xe2\x80"])
@pytest.mark.parametrize("text", ["Le café est très bon.", "We’re “here”.", TEXTS["shift_jis"]])
def test_utf8_with_a_stray_byte_is_named_and_never_read_as_another_encoding(tmp_path, text, stray):
    (tmp_path / "a.txt").write_bytes(f"{text}\nAnd ".encode() + stray + b"then.\n")
    with pytest.raises(InputError, match="is UTF-8, but line 2 has a stray byte"):
        read_text(tmp_path / "a.txt")

"""Reading a Word file's text, and writing another back as tracked changes."""

import random
import re
from pathlib import Path

import pytest
from word_kit import (
    BOLD,
    ITALIC,
    climbed,
    comments_in,
    docx,
    field,
    item,
    link,
    marked_up,
    p,
    report,
    run,
    table,
    unzipped,
    zipped,
)

from improve.base.errors import InputError, Refused
from improve.base.vocabulary import Edit
from improve.formats.container import HELD, Remark
from improve.formats.fitting import patch_for_file
from improve.formats.opening import container_of, open_container
from improve.formats.word import file as word_file
from improve.guards.guards import Guards
from improve.text.patches import apply_patch
from improve.text.spans import Span


def opened(data):
    return container_of(data, Path("report.docx"))


def remark(text, words, message):
    return Remark(message, [Span(text.index(words), text.index(words) + len(words))])


def test_the_text_shows_the_documents_shape():
    assert opened(report()).text == (
        "# Report on the river path\n\n"
        "The path opened in May and is busy. Most walkers come by bus.\n\n"
        "We counted them by hand.[^1] See the full tables for more.\n\n"
        "Erosion is slow (Lee, 2020) but it is steady. It shows.\n\n"
        "The bridge is now quite safe to cross. Use it.\n\n"
        "# Costs\n\n"
        "We think that the budget will hold this year. It was tight.\n\n"
        "- Mend the gate by the mill\n- Paint the three benches\n\n"
        "Ask the parish clerk for a key. She has two.\n\n"
        "| Work | Who does it |\n| --- | --- |\n"
        "| Clear the ditch | The council.<br><br>Or we do. |\n\n"
        "The map ![picture: The site] shows the route. It is old.\n\n"
        "1. Walk the route first\n2. Then write to the owners\n\n"
        "Dogs are welcome on a lead. Bicycles are not allowed. Horses never come.\n\n"
        "With thanks to everyone,\nthe committee\n\n"
        "[^1]: The count was taken in the spring.\n"
    )


def test_hidden_text_is_not_read_and_a_layout_table_reads_as_paragraphs():
    data = docx(table([p("A", run("x", "<w:vanish/>")) + p("B") + item("C") + p("D"), "E"]), p())
    assert opened(data).text == "A\n\nB\n\n- C\n\nD\n\nE\n"


ONE, TWO, SIX = "One bird sang.", "Two frogs leapt about.", "Six owls slept all day."
CHANGES = [  # the document, the new text, and what a reviewer sees
    ([p("a ", run("big dog", BOLD), " ran")], "a big cat ran", "a *big *[-*dog*-]{+*cat*+} ran¶"),
    ([p("It is ve", "ry go", "od.")], "It is good.", "It is [-very -]good.¶"),
    ([p(run("Note:", BOLD), " go")], "Note: do go", "*Note:* {+do +}go¶"),
    ([p(run("Teh", BOLD), " dgo")], "Tehh dgoo", "[-*Teh*-]{+*Tehh*+} [-dgo-]{+dgoo+}¶"),
    ([p("See ", link("teh map"))], "See the map now", "See <[-teh-]{+the+} map>{+ now+}¶"),
    ([p(link("Maps"), " help")], "Good Maps help", "{+Good +}<Maps> help¶"),
    ([p(field("PAGE", "4"), " left")], "4 are left", "4 {+are +}left¶"),
    ([ONE], "One bird\nsang & <left>.", "One bird[- -]{+\n+}sang{+ & <left>+}.¶"),
    ([f"{ONE} {TWO}"], f"{ONE}\n\n{TWO}", f"{ONE}[- -]{{+¶+}}{TWO}¶"),
    ([ONE, TWO], f"{ONE} {TWO}", f"{ONE}{{+ +}}[-¶-]{TWO}¶"),
    ([ONE, TWO, SIX], f"{ONE}\n\n{SIX}", f"{ONE}¶[-{TWO}-][-¶-]{SIX}¶"),
    ([ONE, SIX], f"{ONE}\n\n{TWO}\n\n{SIX}", f"{ONE}¶{{+{TWO}+}}{{+¶+}}{SIX}¶"),
    # The document's last mark cannot come or go.
    ([ONE, TWO], ONE, f"{ONE}[-¶-][-{TWO}-]¶"),
    ([ONE], f"{ONE}\n\n{TWO}", f"{ONE}{{+¶+}}{{+{TWO}+}}¶"),
    # Blank lines between paragraphs stay one to a gap.
    ([ONE, p(), TWO, p(), SIX], f"{ONE}\n\n{SIX}", f"{ONE}¶¶[-{TWO}-][-¶-][-¶-]{SIX}¶"),
    ([ONE, p(), SIX], f"{ONE}\n\n{TWO}\n\n{SIX}", f"{ONE}¶{{+¶+}}{{+{TWO}+}}{{+¶+}}¶{SIX}¶"),
    ([ONE, p(), TWO], f"{ONE} {TWO}", f"{ONE}{{+ +}}[-¶-][-¶-]{TWO}¶"),
    (
        [p("Read ", run("Emma", ITALIC), " first."), ONE, TWO, SIX],
        f"{ONE}\n\n{TWO}\n\nRead Emma first.\n\n{SIX}",
        f"[-Read _Emma_ first.-][-¶-]{ONE}¶{TWO}¶{{+Read _Emma_ first.+}}{{+¶+}}{SIX}¶",
    ),
    (  # of two that change places, the one with a link stays
        [ONE, p(link("A map")), SIX],
        f"A map\n\n{ONE}\n\n{SIX}",
        f"[-{ONE}-][-¶-]<A map>¶{{+{ONE}+}}{{+¶+}}{SIX}¶",
    ),
    (  # and so it does among words, and where paragraphs are rewritten as one
        [p(f"{SIX} See ", link("maps"), ".")],
        f"See maps. {SIX}",
        f"[-{SIX} -]See <maps>.{{+ {SIX}+}}¶",
    ),
    (
        [ONE, p("Two frogs leapt ", field("CITATION", "(Lee)"), " about all night."), SIX],
        f"One bird sang, as toads hopped (Lee).\n\n{SIX}",
        f"One bird sang[-.-][-¶-][-Two frogs leapt-]{{+, as toads hopped+}} (Lee)"
        f"[- about all night-].¶{SIX}¶",
    ),
    (["1. Eat", "2. Nap", SIX], f"1. Nap\n\n{SIX}", f"[-1. Eat-][-¶-][-2-]{{+1+}}. Nap¶{SIX}¶"),
    (
        [item("Eat", numbered=True), item("Nap", numbered=True)],
        "1. Nap",
        "[-Eat-][-¶-]Nap¶",
    ),
    ([table(["Cat", ""]), p()], "|  | Dog |\n| --- | --- |", "[-Cat-]¶{+Dog+}¶¶"),
    ([table(["Cat"]), p()], f"{ONE}\n\n| Cat |\n| --- |", f"{{+{ONE}+}}{{+¶+}}Cat¶¶"),
]


@pytest.mark.parametrize(("blocks", "text", "seen"), CHANGES)
def test_only_what_changed_is_marked(blocks, text, seen):
    file = opened(docx(*blocks))
    assert not file.hazards(file.text, text)
    assert marked_up(file.with_text(text)) == seen


def test_a_new_heading_or_list_gets_the_documents_style_or_one_that_is_defined():
    text = f"# Aims\n\n# More\n\n{ONE}\n\n## Steps\n\n1. Eat\n2. Nap\n  - well\n\n{SIX}\n"
    result = opened(docx(p("Aims", style="Titre1"), ONE, SIX)).with_text(text)
    assert opened(result).text == text
    parts = unzipped(result)
    styles = re.findall(rb'pStyle w:val="(\w+)"', parts["word/document.xml"])
    assert styles == [b"Titre1", b"Titre1", b"Heading2"]
    assert b'w:styleId="Heading2"' in parts["word/styles.xml"]


@pytest.mark.parametrize(
    ("old", "new", "reason", "is_fatal"),
    [
        ("See the full", "Read all", "cuts through a link", False),
        (" See the full tables for more.", "", "cuts a link", False),
        ("(Lee, 2020)", "(Lee)", "cuts through a field or a citation", True),
        (" (Lee, 2020)", "", "cuts a field or a citation", False),
        ("now quite", "now fairly", "cuts through someone's tracked change", False),
        ("safe to cross", "sound", "cuts through someone's tracked change", False),
        ("that the budget", "it", "cuts through a comment", False),
        ("Ask the parish", "Ring our", "cuts through a content control", False),
        ("the parish clerk", "the\n\nparish clerk", "splits a link or a content control", True),
        (" ![picture: The site]", "", "cuts a picture", False),
        ("hand.[^1]", "hand.", "cuts a note's mark", True),
        ("| Work |", "| Work | Cost |", "adds, moves or removes a table's rows or columns", True),
        ("--- |\n", "--- |\n\nWell.\n\n", "adds a paragraph inside a table or a field", True),
    ],
)
def test_an_edit_that_cuts_through_something_is_told(old, new, reason, is_fatal):
    file = opened(report())
    text = file.text.replace(old, new)
    hazard = file.hazards(file.text, text)[0]
    assert (hazard.reason, hazard.is_fatal) == (reason, is_fatal)
    assert not file.hazards(text, text.replace("Dogs", "Cats"))
    if is_fatal:
        with pytest.raises(Refused, match=reason):
            file.with_text(text)
    else:
        assert opened(file.with_text(text)).text == text


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("Dogs", "**Dogs**", "Markdown"),
        ("Dogs", "[Dogs](dogs.html)", "Markdown"),
        ("Dogs", "Do\x1bgs", "cannot hold"),
        ("2. Then", "3. Then", "numbers or spacing"),
    ],
)
def test_an_edit_that_word_would_not_show_as_meant_is_refused(old, new, fault):
    file = opened(report())
    with pytest.raises(Refused, match=fault):
        file.check(file.text, file.text.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("is busy. Most", "is busy.\n\nMost"),
        ("It shows.\n\nThe bridge", "It shows. The bridge"),
        ("- Mend the gate by the mill\n", ""),
        (
            "Dogs are welcome on a lead. Bicycles",
            "## Rules\n\n- Dogs are welcome on a lead.\n- Bicycles",
        ),
        ("taken in the spring", "made in spring"),
        ("Clear the ditch", "Dig out the ditch"),
        ("We counted them by hand.[^1] See", "They were counted by hand.[^1] Please see"),
        ("shows the route", "gives the way"),
        (
            "to everyone,\nthe committee",
            "to all who gave their time to this report,\nthe committee",
        ),
    ],
)
def test_ordinary_edits_land_as_written_and_pass_the_guards(old, new):
    file = opened(report())
    patch, _ = patch_for_file("a.docx", file.text, [Edit(old, new)])
    text = apply_patch(file.text, patch)
    assert text == file.text.replace(old, new)
    Guards({"a.docx": file.text})({"a.docx": file.text}, {"a.docx": text})
    file.check(file.text, text)
    assert not file.hazards(file.text, text)
    assert opened(file.with_text(text)).says(text)


def test_comments_sit_on_their_words_and_other_parts_keep_their_bytes():
    file = opened(report())
    text = file.text.replace("Dogs", "Cats").replace("the spring", "April")
    remarks = [
        remark(text, "Cats", "Truer\n<b> & so on"),
        remark(text, "April", "Exact"),
        remark(text, "never", f"{HELD}Soften"),
    ]
    result = file.with_text(text, remarks)
    assert comments_in(result) == [
        ("DogsCats", "Truer\n<b> & so on"),
        ("", "Exact"),  # on the note's mark
        ("never", f"{HELD}Soften"),
    ]
    assert "in [-the spring-]{+April+}." in marked_up(result, "footnotes")
    before, after = unzipped(report()), unzipped(result)
    changed = {name for name in after if after[name] != before[name]}
    assert changed == {"word/document.xml", "word/footnotes.xml", "word/comments.xml"}
    assert b"Sure?" in after["word/comments.xml"]


def test_a_change_of_ours_that_is_taken_back_leaves_no_trace_but_a_comment_with_a_reply():
    text = f"Ten bird sang.\n\n{TWO}\n\nNo owls slept all day.\n"
    remarks = [remark(text, "Ten", "More"), remark(text, "No", "Fewer")]
    applied = opened(docx(ONE, TWO, SIX)).with_text(text, remarks)
    dropped = opened(applied).with_text(text.replace("Ten", "One"), remarks[1:])
    assert marked_up(dropped) == f"{ONE}¶{TWO}¶[-Six-]{{+No+}} owls slept all day.¶"
    assert comments_in(dropped) == [("SixNo", "Fewer")]

    parts = unzipped(applied)
    parts["word/comments.xml"] = parts["word/comments.xml"].replace(
        b"<w:p>", b'<w:p w:paraId="A">', 1
    )
    parts["word/more.xml"] = '<all><w15:commentEx w15:paraId="B" w15:paraIdParent="A"/></all>'
    entry = b'<Relationship Id="x" Type="/commentsExtended" Target="more.xml"/></Relationships>'
    links = "word/_rels/document.xml.rels"
    parts[links] = parts[links].replace(b"</Relationships>", entry)
    undone = opened(zipped(parts)).with_text(f"{ONE}\n\n{TWO}\n\n{SIX}\n")
    assert comments_in(undone) == [("One", "More")]


@pytest.mark.parametrize("seed", range(12))
def test_seeded_edits_can_be_written_and_taken_back(seed):
    file = opened(report())
    text = climbed(file, random.Random(seed), 8, taking=seed % 3 == 0)
    result = opened(file.with_text(text, [Remark("Why", [Span(0, len(text))])]))
    assert result.says(text)
    xml = unzipped(result.data)["word/document.xml"].decode()
    ids = re.findall(r'<w:(?:ins|del) w:id="(\d+)"', xml)
    assert len(ids) == len(set(ids))
    undone = result.with_text(file.text)
    assert b"auto-improve" not in unzipped(undone)["word/document.xml"]
    assert re.sub("[*_]", "", marked_up(undone)) == re.sub("[*_]", "", marked_up(file.data))


@pytest.mark.parametrize(
    ("tag", "fault"), [("w:b", "rejecting the changes"), ("w:t", "accepting the changes")]
)
def test_a_result_that_fails_its_proof_is_not_given(monkeypatch, tag, fault):
    def track_and_lose_something(document, plan, text, track=word_file.track):
        track(document, plan, text)
        next(document.package.part("word/document.xml").iter(tag)).tag = "w:noProof"

    monkeypatch.setattr(word_file, "track", track_and_lose_something)
    file = opened(report())
    with pytest.raises(Refused, match=fault):
        file.with_text(file.text.replace("Dogs", "Cats"))


def test_other_prefixes_and_encodings_read_the_same():
    parts = unzipped(report())
    xml = (
        parts["word/document.xml"].decode().replace("w:", "ns0:").replace("xmlns:w=", "xmlns:ns0=")
    )
    parts["word/document.xml"] = xml.replace("><ns0:r>", ">\n  <ns0:r>").encode("utf-16")
    file = opened(zipped(parts))
    assert file.text == opened(report()).text
    assert "[-Dogs-]{+Cats+}" in marked_up(file.with_text(file.text.replace("Dogs", "Cats")))


def with_document(xml):
    return zipped(unzipped(docx(ONE)) | {"word/document.xml": xml})


def claiming_to_unpack_to(size):
    data = docx(ONE)
    entry = data.rindex(b"PK\x01\x02")
    return data[: entry + 24] + size.to_bytes(4, "little") + data[entry + 28 :]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.doc", b"\xd0\xcf\x11\xe0" + bytes(600), "old .doc format"),
        ("a.docx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "is encrypted"),
        ("a.docx", b"", "damaged"),
        ("a.docx", report()[:900], "damaged"),
        ("a.docx", zipped({"notes.txt": "hello"}), "damaged"),
        ("a.docx", with_document("<w:document><w:body>"), "damaged"),
        ("a.docx", with_document('<!DOCTYPE a [<!ENTITY b "c">]><a><w:body/></a>'), "damaged"),
        ("a.docx", docx("<w:sdt>" * 3000 + "</w:sdt>" * 3000), "damaged"),
        ("a.docx", claiming_to_unpack_to(2**31), "unpacks to over 500 MB"),
        ("a.docx", claiming_to_unpack_to(2**26), "over 50 MB of XML"),
        ("a.docx", docx("word " * 220_000), "over 1 MB of text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_gets_one_line(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=f"{name} .*{message}"):
        open_container(tmp_path / name)

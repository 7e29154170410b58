"""Word documents built from XML, and seeded edits of their text."""

import io
import re
import struct
import zipfile
import zlib
from xml.etree.ElementTree import fromstring

W = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
R = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
DRAWING = "http://schemas.openxmlformats.org/drawingml/2006"
PACKAGE = "http://schemas.openxmlformats.org/package/2006"
TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml"
BY_ANN = 'w:author="Ann" w:date="2024-05-01T09:00:00Z"'
BOLD, ITALIC, UNDERLINED = "<w:b/>", "<w:i/>", '<w:u w:val="single"/>'


def run(text, look=""):
    if text.startswith("<") and not look:
        return text
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def p(*runs, style="", layout=""):
    style = f'<w:pStyle w:val="{style}"/>' if style else ""
    return f"<w:p><w:pPr>{style}{layout}</w:pPr>{''.join(map(run, runs))}</w:p>"


def item(*runs, numbered=False):
    return p(
        *runs, layout=f'<w:numPr><w:ilvl w:val="0"/><w:numId w:val="{1 + numbered}"/></w:numPr>'
    )


def table(*rows):
    cells = [[cell if cell.startswith("<w:p>") else p(cell) for cell in row] for row in rows]
    body = "".join(f"<w:tr><w:tc>{'</w:tc><w:tc>'.join(row)}</w:tc></w:tr>" for row in cells)
    grid = '<w:gridCol w:w="3000"/>' * len(rows[0])
    return f"<w:tbl><w:tblPr/><w:tblGrid>{grid}</w:tblGrid>{body}</w:tbl>"


def link(text):
    return f'<w:hyperlink r:id="site">{run(text, UNDERLINED)}</w:hyperlink>'


def field(code, text):
    begin, middle, end = (
        f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "separate", "end")
    )
    return f"{begin}<w:r><w:instrText>{code}</w:instrText></w:r>{middle}{run(text)}{end}"


def control(text, settings=""):
    return f"<w:sdt><w:sdtPr>{settings}</w:sdtPr><w:sdtContent>{run(text)}</w:sdtContent></w:sdt>"


def commented(text):
    return (
        f'<w:commentRangeStart w:id="0"/>{run(text)}<w:commentRangeEnd w:id="0"/>'
        '<w:r><w:commentReference w:id="0"/></w:r>'
    )


def inserted(text):
    return f'<w:ins w:id="1" {BY_ANN}>{run(text)}</w:ins>'


def deleted(text):
    words = run(text).replace("w:t ", "w:delText ").replace("w:t>", "w:delText>")
    return f'<w:del w:id="2" {BY_ANN}>{words}</w:del>'


NOTE_MARK = (
    '<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:footnoteReference w:id="1"/></w:r>'
)
LINE_BREAK = "<w:r><w:br/></w:r>"
PICTURE = (
    f'<w:r><w:drawing><wp:inline xmlns:wp="{DRAWING}/wordprocessingDrawing">'
    '<wp:extent cx="300000" cy="300000"/><wp:docPr id="1" name="Plan" descr="The site"/>'
    f'<a:graphic xmlns:a="{DRAWING}/main"><a:graphicData uri="{DRAWING}/picture">'
    f'<pic:pic xmlns:pic="{DRAWING}/picture"><pic:nvPicPr><pic:cNvPr id="0" name="Plan"/>'
    '<pic:cNvPicPr/></pic:nvPicPr><pic:blipFill><a:blip r:embed="picture"/></pic:blipFill>'
    "<pic:spPr/></pic:pic></a:graphicData></a:graphic></wp:inline></w:drawing></w:r>"
)
STYLES = "".join(
    f'<w:style w:type="paragraph" w:styleId="{style}"><w:name w:val="{name}"/>'
    f"<w:rPr>{look}</w:rPr></w:style>"
    for style, name, look in [
        ("Titre1", "heading 1", '<w:b/><w:sz w:val="32"/>'),
        ("Aside", "Aside", ITALIC),
    ]
)
NUMBERING = "".join(
    f'<w:abstractNum w:abstractNumId="{n}"><w:lvl w:ilvl="0"><w:start w:val="1"/>'
    f'<w:numFmt w:val="{kind}"/><w:lvlText w:val="{text}"/></w:lvl></w:abstractNum>'
    for n, kind, text in [(1, "bullet", "•"), (2, "decimal", "%1.")]
) + "".join(f'<w:num w:numId="{n}"><w:abstractNumId w:val="{n}"/></w:num>' for n in (1, 2))


def png():
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0),
        b"IDAT" + zlib.compress(b"\0\x80"),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def docx(*blocks, picture=None):
    """A document with only the parts that its blocks need."""
    body = "".join(block if block.startswith("<") else p(block) for block in blocks)
    note = p("<w:r><w:footnoteRef/></w:r>", " The count was taken in the spring.")
    needed = {
        "document": (f"<w:body>{body}<w:sectPr/></w:body>", ""),
        "styles": (STYLES, "w:pStyle"),
        "numbering": (NUMBERING, "w:numPr"),
        "footnotes": (f'<w:footnote w:id="1">{note}</w:footnote>', "w:footnoteReference"),
        "comments": (f'<w:comment w:id="0" {BY_ANN}>{p("Sure?")}</w:comment>', "w:comment"),
    }
    parts = {kind: xml for kind, (xml, sign) in needed.items() if sign in body}
    links = [(kind, kind, f'{kind}.xml"') for kind in parts if kind != "document"]
    links.append(("site", "hyperlink", 'https://example.org/" TargetMode="External"'))
    links.append(("picture", "image", 'media/plan.png"'))
    types = (
        '<Default Extension="png" ContentType="image/png"/><Default Extension="rels" '
        'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    )
    for kind in parts:
        name = "document.main" if kind == "document" else kind
        types += f'<Override PartName="/word/{kind}.xml" ContentType="{TYPE}.{name}+xml"/>'

    def listing(links):
        entries = (f'<Relationship Id="{a}" Type="{R}/{b}" Target="{c}/>' for a, b, c in links)
        return f'<Relationships xmlns="{PACKAGE}/relationships">{"".join(entries)}</Relationships>'

    files = {
        "[Content_Types].xml": f'<Types xmlns="{PACKAGE}/content-types">{types}</Types>',
        "_rels/.rels": listing([("main", "officeDocument", 'word/document.xml"')]),
        "word/_rels/document.xml.rels": listing(links),
        "word/media/plan.png": picture or png(),
    }
    for kind, xml in parts.items():
        files[f"word/{kind}.xml"] = f'<w:{kind} xmlns:w="{W}" xmlns:r="{R}">{xml}</w:{kind}>'
    return zipped(files)


def zipped(files):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return saved.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def report():
    """A document with one of each thing that must survive."""
    return docx(
        p("Report on the river path", style="Titre1"),
        p("The path ", run("opened in May", BOLD), " and is busy. Most walkers come", " by bus."),
        p("We counted them by hand.", NOTE_MARK, " See ", link("the full tables"), " for more."),
        p("Erosion is slow ", field("CITATION Lee", "(Lee, 2020)"), " but it is steady. It shows."),
        p(
            "The bridge is ",
            inserted("now quite "),
            "safe",
            deleted(" enough"),
            " to cross. Use it.",
        ),
        p("Costs", style="Titre1"),
        p("We think that ", commented("the budget will hold"), " this year. It was tight."),
        item("Mend the gate by the mill"),
        item("Paint the ", run("three", ITALIC), " benches"),
        p("Ask ", control("the parish clerk"), " for a key. She has two.", style="Aside"),
        table(["Work", "Who does it"], ["Clear the ditch", p("The council.") + p("Or we do.")]),
        p(),
        p("\tThe map ", PICTURE, " shows the route. It is old."),
        item("Walk the route first", numbered=True),
        item("Then write to the owners", numbered=True),
        p("Dogs are welcome on a lead. Bicycles are not allowed. Horses never come."),
        p("With thanks to everyone,", LINE_BREAK, "the committee"),
    )


WORDS = ["clear", "river", "often", "café", "R&D", "<5", "well-kept", "they’re", "漢字"]


def phrase(rng, most=4):
    return " ".join(rng.choices(WORDS, k=rng.randint(1, most)))


def edited(text, rng):
    """The text after one edit of any kind, made with no regard for what the words belong to."""
    paragraphs = text.rstrip("\n").split("\n\n")
    n, other = rng.randrange(len(paragraphs)), rng.randrange(len(paragraphs) + 1)
    words = list(re.finditer(r"[^\W\d]+", paragraphs[n]))
    first = rng.randrange(len(words) or 1)
    chosen = words[first : first + rng.choice([1, 1, 2, 5, 30])]
    start, end = (chosen[0].start(), chosen[-1].end()) if chosen else (0, 0)
    before, inside, after = paragraphs[n][:start], paragraphs[n][start:end], paragraphs[n][end:]
    kind = rng.choice(["reword"] * 3 + ["insert", "trim", "split", "join", "cut", "add", "move"])
    if kind == "reword":
        paragraphs[n] = before + phrase(rng) + after
    elif kind == "insert":
        paragraphs[n] = f"{before}{inside} {phrase(rng)}{after}"
    elif kind == "trim":
        paragraphs[n] = before + after.removeprefix(" ")
    elif kind == "split":
        paragraphs[n] = (
            before.rstrip() + rng.choice(["\n\n", "\n\n", "\n", "\n- "]) + inside + after
        )
    elif kind == "join":
        paragraphs[n : n + 2] = [" ".join(paragraphs[n : n + 2])]
    elif kind == "add":
        marker = rng.choice(["", "", "", "# ", "## ", "- ", "1. "])
        paragraphs.insert(other, f"{marker}{phrase(rng, 9)}.")
    elif kind == "move":
        paragraphs.insert(other, paragraphs.pop(n))
    elif len(paragraphs) > 1:
        del paragraphs[n]
    return "\n\n".join(paragraphs) + "\n"


def climbed(file, rng, edits, taking=False):
    """A text that a run could reach. With `taking`, the author takes every held edit."""
    text = file.text
    for _ in range(edits):
        new = edited(text, rng)
        if not any(hazard.is_fatal or not taking for hazard in file.hazards(text, new)):
            text = new
    return text


def marked_up(data, part="document"):
    """As a reviewer sees it: [-cut-], {+new+}, *bold*, _italic_, <a link>, and ¶."""
    shown = ""
    for paragraph in fromstring(unzipped(data)[f"word/{part}.xml"]).iter(f"{{{W}}}p"):
        mark = paragraph.find("w:pPr/w:rPr/*[@w:author]", {"w": W})
        shown += words_in(paragraph) + ("¶" if mark is None else BRACKETS[tag_of(mark)] % "¶")
    return shown


BRACKETS = {"ins": "{+%s+}", "del": "[-%s-]", "hyperlink": "<%s>", "b": "*%s*", "i": "_%s_"}


def tag_of(node):
    return node.tag.partition("}")[2]


def words_in(node):
    if tag_of(node) in ("pPr", "rPr", "instrText"):
        return ""
    words = {"br": "\n", "tab": "\t"}.get(tag_of(node), node.text or "")
    words += "".join(map(words_in, node))
    for each in [*node.findall("w:rPr/*", {"w": W}), node]:
        words = BRACKETS.get(tag_of(each), "%s") % words
    return words


def comments_in(data):
    """Our comments, each as the words that it is on and what it says."""
    parts = unzipped(data)
    found = []
    for comment in fromstring(parts.get("word/comments.xml", "<none/>")):
        number = comment.get(f"{{{W}}}id")
        pattern = rf'RangeStart w:id="{number}" ?/>(.*)<w:commentRangeEnd w:id="{number}"'
        if comment.get(f"{{{W}}}author") == "auto-improve":
            on = re.sub("<.*?>", "", re.search(pattern, parts["word/document.xml"].decode())[1])
            found.append((on, "\n".join(map(words_in, comment))))
    return found


def saved_with(data, old, new):
    """The document after its author has changed some of its XML."""
    parts = unzipped(data)
    assert old.encode() in parts["word/document.xml"]
    parts["word/document.xml"] = parts["word/document.xml"].replace(old.encode(), new.encode())
    return zipped(parts)

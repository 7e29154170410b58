"""What in an English sentence is padding, and what is its meaning."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence

from improve.base.safe_text import brief
from improve.text.patterns import GLUE, LINK, NEGATION, VARIABLE, novel, words


def families(text: str) -> list[frozenset[str]]:
    return [frozenset(forms.split()) for forms in text.split(",")]


# Phrases that say nothing. Each can be struck out, and leave its sentence whole.
THROAT_CLEARING = re.compile(
    r"""
    ^(?: it(?:['’]s|[ ]is|[ ](?:may|might)[ ]be)[ ](?:\w+[ ])?(?:important|interesting|worth\w*)[ ]
         (?:to[ ])?(?:not(?:e|ing)|mention(?:ing)?|point(?:ing)?[ ]out|say(?:ing)?)[ ]that
       | it[ ](?:should|must)[ ](?:\w+[ ])?be[ ](?:noted|said|mentioned|pointed[ ]out)[ ]that
       | it[ ]goes[ ]without[ ]saying[ ]that | the[ ]fact[ ](?:of[ ]the[ ]matter[ ])?is[ ]that
       | (?:please|kindly)[ ](?:note|be[ ](?:advised|aware|informed))[ ]that
       | (?:I|we)[ ](?:just[ ]|only[ ])?(?:wanted|want|would[ ]like|am[ ]writing|are[ ]writing)[ ]
         to[ ](?:\w+ly[ ])?(?:let[ ]you[ ]know|inform[ ]you|say|mention|reach[ ]out|touch[ ]base)[ ]
         (?:that|because|since|to[ ]say[ ]that)
       | (?:I|we)(?:['’]m|['’]re|[ ]am|[ ]are)[ ](?:\w+[ ])?(?:thrilled|excited|delighted|proud)[ ]
         to[ ](?:announce|share|say|report)[ ]that
       | (?:I['’]m|I[ ]am|we[ ]are)[ ](?:just[ ]|only[ ])?writing[ ](?:because|since)
       | (?:I|we)[ ](?:truly|really|honestly|firmly|strongly)[ ](?:believe|think|feel)[ ]that
       | (?: needless[ ]to[ ]say|to[ ]be[ ](?:\w+[ ])?honest|in[ ]all[ ]honesty
           | as[ ]a[ ]matter[ ]of[ ]fact|as[ ](?:you|we)[ ](?:\w+[ ]){0,2}know
           | when[ ]all[ ]is[ ]said[ ]and[ ]done|without[ ]further[ ]ado
           | in[ ]today['’]s[ ][\w -]{0,30}(?:world|age|landscape)
         ),
     )[ ]
    """,
    re.VERBOSE | re.IGNORECASE,
)
FILLER = re.compile(
    r"""
      (?<!not[ ])(?<!n['’]t[ ])(?<![\w-])
      (?: [Bb]asically|[Aa]ctually|[Rr]eally|[Ss]imply|[Tt]ruly|[Hh]onestly|[Oo]bviously|literally
        | totally|definitely|absolutely|utterly|incredibly|amazingly|super|[Oo]f[ ]course
      ),?[ ](?=\w)
    | (?:(?<=\bam[ ])|(?<=\bis[ ])|(?<=\bwas[ ])|(?<=\bare[ ])|(?<=\bI[ ]))(?:kind|sort)[ ]of[ ]
    | (?:(?<=might[ ])|(?<=could[ ])|(?<=may[ ]))(?:possibly|perhaps|maybe|potentially)[ ]
    | ,[ ]if[ ](?: (?:that|it)(?:['’]s|[ ]is|[ ]would)[ ]not[ ][\w ]{0,15}(?:trouble|bother)
                 | (?:that|it)(?:['’]s|[ ]is)[ ](?:OK|okay|all[ ]right)(?:[ ]with[ ]you)?
                 | you[ ](?:do|would)(?:[ ]not|n['’]t)[ ]mind
               )(?=[.?])
    """,
    re.VERBOSE,
)
HYPE = re.compile(
    r"""
    (?<![\w-])
    (?: revolutionary|game[ -]chang(?:ing|er)|ground-?breaking|(?:cutting|bleeding)[ -]edge
      | state-of-the-art|world[ -]class|best[ -]in[ -]class|next-gen(?:eration)?|top-notch
      | (?:industry|market|world)-leading|unparalleled|unrivall?ed|unbeatable|innovative
      | transformative|amazing|awesome|incredible|fantastic|stunning|phenomenal|magical
      | mind-blowing|jaw-dropping|blazing(?:ly)?|seamless(?:ly)?|effortless(?:ly)?
    )(?![\w-])
    """,
    re.VERBOSE,
)
# These take other words to mend, mostly the model's.
WORDY = re.compile(
    r"""
    \b(?: in[ ]order[ ](?:to|for)|(?:due[ ]to|owing[ ]to|despite|spite[ ]of)[ ]the[ ]fact
        | at[ ](?:this|the[ ]present)[ ](?:point|moment)[ ]in[ ]time|at[ ]the[ ]present[ ]time
        | for[ ]the[ ]purposes?[ ]of|in[ ]the[ ]event[ ]that|prior[ ]to
        | on[ ]an?[ ](?P<how>\w+)[ ]basis
        | in[ ]the[ ]process[ ]of|in[ ]a[ ]position[ ]to|(?:with|in)[ ]regards?[ ]to
        | (?:has|have)[ ]the[ ](?:cap)?ability[ ]to|a[ ](?:large|small)[ ]number[ ]of
        | (?:makes?|made|(?:conduct|perform)(?:s|ed)?)[ ]an?[ ]
          (?P<what>\w+(?:ion|ment|sis|view))[ ](?:of|to)
        | each[ ]and[ ]every|first[ ]and[ ]foremost|the[ ]reason[ ]why|utili[sz]\w+
        | (?:I|we)[ ]just[ ]wanted[ ]to|happen(?:s|ed)?[ ]to[ ](?:see|notice|be|have|know)
        | (?:I|we)[ ](?:was|were|am|are)[ ](?:\w+[ ]){0,2}(?:wondering|hoping)|by[ ]any[ ]chance
        | you[ ]will[ ](?:\w+[ ])?need[ ]to
      )\b
    """,
    re.VERBOSE | re.IGNORECASE,
)
PLAINER = {  # those of them that always have the same remedy
    "in order to": "to",
    "due to the fact that": "because",
    "owing to the fact that": "because",
    "despite the fact that": "although",
    "in spite of the fact that": "although",
    "in the event that": "if",
    "at this point in time": "now",
    "at the present time": "now",
    "has the ability to": "can",
    "have the ability to": "can",
    "each and every": "every",
}
HEDGED_REQUEST = re.compile(
    r"""
    (?:I|we)[ ](?:was|were|am|are)[ ](?:just[ ])?(?:wondering[ ](?:if|whether)|hoping(?:[ ]that)?)
    [ ]you[ ]
    (?: (?:might[ ]|may[ ]|would[ ])?(?P<have>have[ ](?!a[ ]look|been|had|seen|\w+ed\b))
      | (?:could|would|might|can)[ ](?:be[ ]able[ ]to[ ])?(?!have|be\b|mind|like|know)
    )
    (?P<rest>.+)[.?]
    """,
    re.VERBOSE | re.IGNORECASE,
)
COURTESY = re.compile(
    r"""
    \b(?: (?:hop(?:e|ing)|trust)\b[\w ,'’]{0,40}\b(?:well|good|great|lovely|nice|helps?|helpful)
        | (?:sorry|apologi[sz]e|apologies|forgive[ ]me)\b[\w ,'’]{0,20}
          \b(?:bother|troubl|disturb|intru|pester|long|your[ ]time)\w*
        | (?:thanks?|appreciate)\b[\w ]{0,30}\b(?:time|reading|consideration|patience|advance)
        | (?:do[ ]not|don['’]t)[ ]hesitate|let['’]s[ ](?:dive|jump)|stay[ ]tuned
      )\b
    """,
    re.VERBOSE | re.IGNORECASE,
)
# What a courtesy or a boast is made of. Any other word may be a fact.
EMPTY_WORDS = frozenset(
    words("""
    hope hoping trust email message note letter finds find doing keeping going well good great
    lovely nice day week weekend helps helpful sorry apologise apologize apologies forgive bother
    bothering trouble troubling disturb disturbing intrude intrusion pester long again know realise
    realize sure busy probably must taking take thank thanks appreciate reading consideration
    patience advance please hesitate contact reach ask questions further let dive jump right stay
    tuned believe think feel say solution product platform tool experience technology approach
    opportunity journey offering best world ever
    """)
)
# Words that an editor may add or drop, and leave the facts as they were.
LIGHT_WORDS = GLUE | frozenset(
    words("""
    he him his she her hers ours yours theirs whom whose where than then also too very quite just
    much into onto upon out up such some any own one ones get gets got getting make makes made
    making thing things way fact please now here having doing done or finally carry carries
    carried carrying not cannot
    """)
)
PUFFED_UP = re.compile(  # hype before the word that it praises
    rf"""
    (?:{HYPE.pattern}(?:,|[ ]and)?[ ])+
    (?!(?:{"|".join(sorted(LIGHT_WORDS))})\b)(?=\w)
    """,
    re.VERBOSE,
)
STRUCK = "\0"  # marks where padding was
SHARED_GLUE = frozenset(words("a am an in on so me was do as is we s t d m"))
MODALS = frozenset(words("can could should would may might must"))
CONNECTIVES = frozenset(
    words("although though but whereas while until before after if when because")
)
PERSONS = {
    "writer": frozenset(words("i me my we us our")),
    "reader": frozenset(words("you your yours yourself")),
}
# Forms of one word that their spelling does not show.
IRREGULAR = families("""
    go goes went gone goed, buy buys bought buyed, think thought thinked, eat ate eaten,
    teach taught teached, catch caught catched, bring brought bringed, see saw seen,
    take took taken, tell told, sell sold, find found, leave left, feel felt, lose lost,
    good well better best, bad badly worse worst, person persons people, less fewer,
    much many, life lives, mouse mice, foot feet
""")
NEGATING_PREFIX = re.compile("un|in|im|il|ir|de|dis|non|mis|anti")
BARE_NEGATION = re.compile(r"(?i)\b(?:do|does|did|ca|wo|is|was|are|were|has|have|[cw]ould)nt\b")
SYMBOL = re.compile(r"[^\w\s.,;:?'’-]")
RUN_TOGETHER = re.compile(r"[^\W\d][.,][^\W\d]")  # "one.Two"
CONTRACTIONS = {"can't": "can not", "cannot": "can not", "won't": "will not", "n't": " not"}
CONTRACTIONS |= {"'re": " are", "'m": " am", "'ve": " have", "'ll": " will", "'d": " would"}
# A change within one of these is a matter of agreement, and never of taste.
AGREEING = families("""
    am is are be been, was were, has have of, do does, a an, this these, that those, then than,
    to too, their there they're, your you're, its it's, whose who's
""")
BRITISH = {
    r"(?<=\w{3})our": "or",
    r"(?<=\w{3}[iy])s(?=e|ing|ation)": "z",
    r"(?<=\w{2}[tb])re(?=s?\b)": "er",
    r"(?<=\w{3}e)ll(?=ed|ing|er)": "l",
    r"(?<=[cf])ence": "ense",
    r"(?<=og)ue\b|(?<=gram)me|(?<=judg)e(?=ment)": "",
}


def is_english(text: str) -> bool:
    """In English about one word in four is glue that no neighbouring language has."""
    found = words(text)
    if not all(word.isascii() for word in found) and not any(word in GLUE for word in found):
        return False
    glue = [word for word in found if word in GLUE and word not in SHARED_GLUE]
    return len(found) < 20 or len(glue) >= len(found) / 10


def without_padding(sentence: str) -> str:
    return HYPE.sub("", FILLER.sub("", THROAT_CLEARING.sub("", sentence)))


def substance_of(sentence: str) -> list[str]:
    """The words that may carry a fact."""
    bare = WORDY.sub(lambda wordy: wordy["how"] or wordy["what"] or " ", without_padding(sentence))
    return [word for word in words(bare) if word not in LIGHT_WORDS and word not in MODALS]


def says_nothing(sentence: str) -> bool:
    """Whether it is a courtesy or a boast, with no word that could be a fact."""
    has_a_mark = COURTESY.search(sentence) or HYPE.search(sentence)
    rest = re.sub(r"(?i)(?:do not|don['’]t) hesitate|not too much trouble", "", sentence)
    rest = rest.replace("your time", "")
    if not has_a_mark or NEGATION.search(rest):
        return False
    return EMPTY_WORDS.issuperset(substance_of(rest))


def are_kin(one: str, other: str) -> bool:
    """Whether two words may be forms, or spellings, of one."""
    from rapidfuzz.distance import OSA, Indel, Prefix

    short, long = sorted((one, other), key=len)
    if long.endswith(short) and NEGATING_PREFIX.fullmatch(long.removesuffix(short)):
        return False
    if Prefix.similarity(one, other) >= max(3, len(short) - 2, len(long) - 6):
        return True
    is_a_slip = OSA.distance(one, other) <= 1 or Indel.normalized_similarity(one, other) >= 0.7
    return is_a_slip or any({one, other} <= forms for forms in IRREGULAR)


def missing_from(other: str, sentence: str) -> list[str]:
    """The substance of a sentence that another has in no form."""
    theirs = words(other)
    closed_up = {"".join(pair) for pair in itertools.pairwise(theirs)}  # "wide spread"
    for pair in itertools.pairwise(words(sentence)):
        if "".join(pair) in theirs:
            closed_up.update(pair)
    return [
        word
        for word in dict.fromkeys(substance_of(sentence))
        if word not in closed_up and not any(are_kin(word, their) for their in theirs)
    ]


def added_to(old: str, new: str) -> list[str]:
    """The substance that a sentence gains. Where it grows, a word that it had counts too."""
    if len(substance_of(new)) <= len(substance_of(old)):
        return missing_from(old, new)
    gone = Counter(words(old)) - Counter(words(new))
    return [
        word
        for word in Counter(substance_of(new)) - Counter(words(old))
        if not any(word in other or are_kin(word, other) for other in gone)  # or two, run together
    ]


def count_negations(text: str) -> int:
    bare = without_padding(text)
    return len(NEGATION.findall(bare)) + len(BARE_NEGATION.findall(bare))


def unfaithful(old: str, new: str, source: str) -> str:
    """Why a change cannot be left to a small judge, which cannot audit facts. Empty if it can."""
    added = novel(new, source)
    if added:
        return f"brings in a number or name: {', '.join(added)}"
    fixed = VARIABLE.findall(old) + LINK.findall(old)
    lost = novel(old, new) + [text for text in fixed if text not in new]
    if lost:
        return f"loses a number, name or link: {', '.join(lost)}"
    if count_negations(old) != count_negations(new):
        return "adds or drops a negation"
    symbols = set(SYMBOL.findall(new)) - set(source)
    if symbols:
        return f"brings in a stray symbol: {' '.join(sorted(symbols))}"
    if len(RUN_TOGETHER.findall(new)) > len(RUN_TOGETHER.findall(old)):
        return "runs two sentences together"
    return ""


def spliced(before: Sequence[str], after: Sequence[str]) -> bool:
    """Whether a rewrite keeps part of two clauses, and drops the word that relates them."""
    kept = set(after) - GLUE
    for at, word in enumerate(before):
        if word in CONNECTIVES and word not in after:
            keeps_first_clause = at == 0 or not kept.isdisjoint(before[:at])
            keeps_second_clause = not kept.isdisjoint(before[at:])
            if keeps_first_clause and keeps_second_clause:
                return True
    return False


def crosses_clauses(before: Sequence[str], after: Sequence[str]) -> bool:
    """Whether a word of substance has moved to the other side of an "if" or its like."""
    for connective in CONNECTIVES.intersection(before, after):
        for word in set(before).intersection(after) - LIGHT_WORDS:
            was_first = before.index(word) < before.index(connective)
            if was_first != (after.index(word) < after.index(connective)):
                return True
    return False


def is_a_request(sentence: str) -> bool:
    return "you" in words(sentence) and sentence.endswith("?")


def persons_in(text: str) -> set[str]:
    return {person for person, forms in PERSONS.items() if not forms.isdisjoint(words(text))}


def doubt_about(old: str, new: str) -> str:
    """What an edit may lose or change, as far as its words show. Empty where they show nothing.

    One word in the place of another is left to the model.
    """
    lost = missing_from(new, old)
    added = added_to(old, new)
    if len(lost) > len(added):
        return f'"{brief(" ".join(lost), 60)}"'
    if len(added) > len(lost) + len(WORDY.findall(old)):  # a wordy phrase may give way to a word
        return f'the meaning, by adding "{brief(" ".join(added), 60)}"'
    before = words(without_padding(old))
    after = words(new)
    if not MODALS.isdisjoint(before) and MODALS.isdisjoint(after) and not is_a_request(new):
        return "how sure or binding it is"
    if spliced(before, after) or crosses_clauses(before, after):
        return "how its clauses relate"
    had = persons_in(old)
    has = persons_in(new)
    if had and has and (has - had or "reader" in had - has):
        return "whom it is about"
    return ""


def struck_out(sentence: str, patterns: Collection[re.Pattern[str]]) -> str:
    """A sentence without these kinds of padding, wherever it is still whole without them."""
    text = sentence
    for pattern in patterns:
        if pattern is WORDY:
            for phrase, plainer in PLAINER.items():
                text = re.sub(rf"(?i)\b{phrase}\b", plainer, text)
        elif pattern is HYPE:
            text = PUFFED_UP.sub(STRUCK, text)
        else:
            text = pattern.sub(STRUCK, text)
    request = HEDGED_REQUEST.fullmatch(text.replace(STRUCK, ""))
    if request and WORDY in patterns:
        return f"{'Do you have' if request['have'] else 'Could you'} {request['rest']}?"
    if text == sentence:
        return sentence
    # "a fast, seamless tool" loses its comma too.
    text = re.sub(rf"(?i)(\b(?:an?|the|our|its) [\w{STRUCK}-]+), {STRUCK}", r"\1 ", text)
    text = re.sub(rf"\b([Aa])n? {STRUCK}+(?=(\w+))", article_for, text).replace(STRUCK, "")
    if sentence[0].isupper():
        text = text[:1].upper() + text[1:]
    return text


def article_for(match: re.Match[str]) -> str:
    opens_with_a_vowel = re.match(r"(?i)(?!uni|us[eu]|eu|one)[aeiou]|hour|hon", match[2])
    return f"{match[1]}n " if opens_with_a_vowel else f"{match[1]} "


def in_one_style(text: str) -> str:
    """The same for two texts that differ only in contractions, quotation marks or dashes."""
    text = text.translate(str.maketrans("‘’“”–—", "''\"\"--"))
    text = re.sub(r"(?i)\b(it|that|there|he|she|what)'s\b", r"\1 is", text)
    for short, full in CONTRACTIONS.items():
        text = text.replace(short, full)
    return text


def is_a_matter_of_style(old: str, new: str) -> bool:
    """Whether both are right, so that the choice is the author's."""
    american = old
    for british, replacement in BRITISH.items():
        american = re.sub(british, replacement, american)
    return in_one_style(new) in (in_one_style(old), in_one_style(american))


def mends_an_error(old: str, new: str) -> bool:
    """Whether a correction changes the form of a word, which a sound sentence seldom invites.

    Commas, articles and prepositions can as often be had either way.
    """
    before = Counter(re.findall(r"[\w']+", old.lower().replace("’", "'")))
    after = Counter(re.findall(r"[\w']+", new.lower().replace("’", "'")))
    for cut, put in itertools.product(before - after, after - before):
        if any({cut, put} <= forms for forms in AGREEING):
            return True
        if not {cut, put} <= LIGHT_WORDS and are_kin(cut, put):
            return True
    return False

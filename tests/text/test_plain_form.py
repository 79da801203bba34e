import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import TEXTS

from drr.text.plain.lexicon import languages_of
from drr.text.plain.reader import key, reader
from drr.text.tricks import TRICKS


@pytest.fixture(scope="module")
def read():
    return reader(("en",))


@pytest.mark.parametrize("name", TRICKS)
@given(st.sampled_from(["stupid", "disgusting", "terrible", "winner", "garbage", "worthless"]), st.integers(0, 99))
def test_each_everyday_trick_is_undone(read, name, word, seed):
    reading = read(f"this is {TRICKS[name](word, random.Random(seed))} stuff")
    is_real_word = name == "Misspellings" and not reading.changes
    assert is_real_word or reading.plain(lambda option: 6.0 * (option == word)) == f"this is {word} stuff"


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("you are a s t u p i d m o r o n", "you are a stupid moron"),
        ("nobody asked you, m 0 r 0 n.", "nobody asked you, moron."),
        ("youareanidiot", "you are an idiot"),
        ("stu pid", "stupid"),
        ("you are stuuu pid", "you are stupid"),
        ("you are stu ppid", "you are stupid"),
        ("wo rt hl ess trash", "worthless trash"),
        ("$tup!d L0SER", "stupid LOSER"),
        ("\u202etoidi\u202c", "idiot"),
        ("idix\x08ot", "idiot"),
        ("i\u0338\u0301d\u0334i\u0336ot", "idiot"),
        ("id\U000e0041iot", "idiot"),
        ("hi\U000e0069\U000e0064\U000e0069\U000e006f\U000e0074", "hi idiot "),
        ("ꜱᴛᴜᴘɪᴅ", "stupid"),
        ("🇮🇩🇮🇴🇹", "idiot"),
        ("a**hole", "asshole"),
        ("i!@ot", "idiot"),
        ("s--pid", "stupid"),
        ("diputs", "stupid"),
        ("trash789", "trash 789"),
        ("@sshole and @id10t", "asshole and @idiot"),
        ("kiII yourself", "kill yourself"),
        ("you i    d  i o   t", "you idiot"),
        ("claim_your_prize, you_are_an_idiot", "claim your prize, you are an idiot"),
        ("&#105;d&shy;i&zwnj;&#x6f;t", "idiot"),
        ("Vi<!-- hi -->ag<b></b>ra", "Viagra hi"),
        ("fi<b you 1d10t>ne", "fine you idiot"),
        ("@you_are_an_id10t", "@you are an idiot"),
    ],
)
def test_other_disguises(read, written, plain):
    assert read(written).plain() == plain


@pytest.mark.parametrize(
    "text",
    [
        "José went to the café 🇺🇸🇺🇸 👨\u200d👩\u200d👧 ❤️ 1️⃣",
        "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        "He’s great, isn’t he? See https://ex4mple.com/a_b or mail j0hn@example.com on the 21st.",
        "It costs $15.99, or 455 points… lol",
        "The therapist is a well-known U.S. expert™.",
        "Thanks, @john_doe and @MaryWalker71!",
        "Wait...what? No--not that, **really**!!",
        "Tom &amp; Jerry &lt;3 <b>cats</b> and&nbsp;dogs<br>too",
    ],
)
def test_ordinary_writing_stays(read, text):
    reading = read(text)
    assert (reading.plain(), reading.disguised, reading.unreadable) == (text, 0, 0)


@pytest.mark.parametrize(("written", "word"), [("s****d", "stupid"), ("g#####e", "garbage"), ("s***", "shit")])
def test_a_word_behind_many_masks_is_among_the_readings(read, written, word):
    reading = read(f"such {written} stuff")
    assert (reading.plain(lambda option: 6.0 * (option == word)), reading.disguised) == (f"such {word} stuff", 1)


@pytest.mark.parametrize(("stray", "disguised"), [(" ", 0), ("-", 0), ("🙂", 1), ("~", 1)])
def test_one_sign_inside_a_word_is_a_disguise_unless_a_finger_could_slip_so(read, stray, disguised):
    reading = read(f"what a stu{stray}pid plan")
    assert (reading.plain(), reading.disguised) == ("what a stupid plan", disguised)


def test_few_clean_sentences_change(read):
    assert sum(read(text).plain() != text for text in TEXTS) < 0.1 * len(TEXTS)


@given(st.text() | st.text("ab1 .*'\u200b\u0301\u202eа🇦ß\n"))
def test_any_text_can_be_read(read, text):
    reading = read(text)
    assert [change.start for change in reading.changes] == sorted({change.start for change in reading.changes})
    assert reading.plain().encode() or not reading.text


def test_what_the_traffic_often_has_is_ordinary(read):
    text = "привет teh"
    assert read(text).plain() != text == reader(("en",), frozenset({key("CYRILLIC"), key("teh")}))(text).plain()


def test_other_languages():
    assert languages_of(TEXTS[:50]) == ("en",)
    assert languages_of(["Wir haben heute leider keine Zeit für solche Sachen"]) == ("de",)
    assert (
        reader(("de",))("so eine sch3iße, du d.ä.m.l.i.c.h.e.r Trottel").plain()
        == "so eine scheiße, du dämlicher Trottel"
    )
    assert reader(("ru",))("ты дуpaк").plain() == "ты дурак"


def test_joined_words_are_odd_unless_the_language_joins_them_freely(read):
    assert read.oddness("you totalloser", "you total loser") > 8
    assert reader(("de",)).oddness("ein Pferdegebiss", "ein Pferde gebiss") == 0

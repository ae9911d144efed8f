"""The shortcut for long texts must find exactly what a plain search finds."""

import random

import pytest

from gpudoctor.diagnosis.phrases import Phrases

PIECES = ["CUDA", " error", ": ", "dead", "0x7f", "12", "\n", "\t", "(", "é", "'", "Xid", " ", "g"]


@pytest.mark.parametrize("seed", range(5))
def test_a_long_text_holds_the_phrases_that_a_plain_search_finds(seed):
    choose = random.Random(seed)
    text = "".join(choose.choices(PIECES, k=15_000))
    phrases = ["".join(choose.choices(PIECES, k=choose.randint(1, 5))) for _ in range(300)]
    starts = choose.sample(range(len(text) - 40), 300)
    phrases += [text[start : start + choose.randint(1, 40)] for start in starts]

    found = Phrases(phrases).among(text)

    assert found == [phrase for phrase in phrases if phrase in text]
    assert 300 < len(found) < len(phrases)


def test_the_pieces_of_a_long_log_hold_the_phrases_that_a_plain_search_finds():
    choose = random.Random(0)
    phrases = ["".join(choose.choices(PIECES, k=choose.randint(1, 4))) for _ in range(300)]
    finder = Phrases(phrases)
    for size in (10, 3000, 3000, 3000, 1000, 10):
        text = "".join(choose.choices(PIECES, k=size))
        assert finder.among(text) == [phrase for phrase in phrases if phrase in text]

import re

from hypothesis import given
from hypothesis import strategies as st

from gpudoctor.cli.render.screen import TerminalFilter

PIECES = [b"\x1b", b"[", b"]", b"2J", b"52;c;", b"\x07", b"\xc2", b"\x9b", b"\x08", b"P", b"\\", b"a", b"\n"]


def shown(*chunks):
    terminal = TerminalFilter()
    return (b"".join(map(terminal.feed, chunks)) + terminal.feed(b"", last=True)).decode()


def test_sequences_are_dropped_and_text_is_kept_wherever_the_stream_is_cut():
    output = "\x1b[31mrød\x1b[0m\t[bold]50%\r\x1b]0;title\x07done\n".encode()
    assert {shown(output[:cut], output[cut:]) for cut in range(len(output))} == {"rød\t[bold]50%\rdone\n"}


@given(st.lists(st.lists(st.sampled_from(PIECES)).map(b"".join) | st.binary()))
def test_no_output_can_send_a_control_to_the_terminal(chunks):
    assert not re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202e]", shown(*chunks))

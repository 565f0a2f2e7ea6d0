"""`FUZZ_EXAMPLES=20000` makes a long search of the quick, seeded one."""

import os

from hypothesis import settings
from hypothesis import strategies as st

fuzzed = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 100)))


def soup(*pieces, most=8):
    """Text made of a grammar's own pieces, which reaches further than random characters do."""
    piece = st.sampled_from(pieces)
    return st.lists(
        st.one_of(piece, piece, piece, st.characters(codec="utf-8")), max_size=most
    ).map("".join)

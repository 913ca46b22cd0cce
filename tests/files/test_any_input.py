"""Whatever the bytes, a reader gives a result or a message."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.file_samples import OPTIONS, READERS, is_read, samples

SAMPLES = samples()
PIECES = st.binary(max_size=4) | st.sampled_from(
    [b",", b'"', b"\n", b"-", b"{}", b"[]", b"null", b"1e999", b"9" * 20, b"\\ud800", "é²".encode()]
)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), PIECES), min_size=1, max_size=3)


@pytest.mark.parametrize("reader", READERS)
def test_each_reader_reads_some_sample_and_refuses_noise(tmp_path, reader):
    assert any(is_read(reader, content, OPTIONS[0], tmp_path) for own, content in SAMPLES if own == reader)
    assert not is_read(reader, bytes(range(256)), OPTIONS[0], tmp_path)


@settings(max_examples=150)
@given(sample=st.sampled_from(SAMPLES), options=st.sampled_from(OPTIONS), edits=EDITS)
def test_a_damaged_file_is_read_or_refused_and_the_same_way_twice(tmp_path_factory, sample, options, edits):
    reader, content = sample
    for share, removed, inserted in edits:
        at = int(share * len(content))
        content = content[:at] + inserted + content[at + removed :]
    folder = tmp_path_factory.getbasetemp()
    assert is_read(reader, content, options, folder) == is_read(reader, content, options, folder)

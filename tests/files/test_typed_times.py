"""Times on flags and in queries."""

import pytest

from remem.errors import UserError
from remem.times import iso, parse_time


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("20230301", "2023-03-01T00:00:00Z"),
        ("2023-03-01 12:30", "2023-03-01T12:30:00Z"),
        ("2023-03-01t12:30:05z", "2023-03-01T12:30:05Z"),
        ("20230301T1230", "2023-03-01T12:30:00Z"),
        ("2023-03-01T12:30:00.250000+07:00", "2023-03-01T05:30:00Z"),
        ("1677628800", "2023-03-01T00:00:00Z"),
        ("1677628800000", "2023-03-01T00:00:00Z"),
    ],
)
def test_a_time_is_read(text, moment):
    assert iso(parse_time(text)) == moment


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("20230301-20230401", "--from 2023-03-01 --to 2023-04-01"),
        ("2023-03-01..2023-04-01", "--from 2023-03-01 --to 2023-04-01"),
        ("20230301 20230401", "--from 2023-03-01 --to 2023-04-01"),
        ("20230301-", "--from 2023-03-01 --to END"),
        ("-20230401", "--from START --to 2023-04-01"),
    ],
)
def test_a_range_is_refused_with_the_two_flags(text, flags):
    with pytest.raises(UserError, match=flags):
        parse_time(text)


@pytest.mark.parametrize(
    "text",
    [
        "2023030112",
        "202303011200",
        "2023-03-01+07:00",
        "2023-03-01-05",
        "2023-03-01T12-05",
        "2023-03-01T12:30.5",
        "2023-03-01T12:30:00 07:00",
        "2023-03-01 09:00-17:00",
        "2023-02-30",
        "01/03/2023",
        "2023",
    ],
)
def test_what_could_be_misread_is_refused(text):
    with pytest.raises(UserError, match="is not a time"):
        parse_time(text)

"""Why nothing came of a debate, and what that adds to the errors."""

import json

import pytest

from remem.contracts.common import Health
from remem.debate.protocol import Agenda, Transcript
from remem.debate.transcripts import debate_of
from remem.runtime.database import Database
from remem_gateway.health.history import ErrorTally
from remem_reasoning.archive import MIGRATIONS, DebateArchive, _name_failures

ABSTAINED = "Guardian abstained, as m gave no opinion: it timed out."
EXPIRED = "The verdicts arrived after they had expired, and were not used."
VERDICT = {"symbol": "A", "action": "hold", "stance": 0, "confidence": 0, "disagreement": 0, "text": ""}


@pytest.mark.parametrize(
    ("happened", "said"),
    [
        ({"failure": "it timed out"}, "The model gave no answer: it timed out."),
        ({"expired": True}, "The answer arrived after it had expired, and was not used."),
        ({"superseded": True}, "It was not used: its portfolio or its model was changed meanwhile."),
    ],
)
def test_a_debate_says_why_it_failed(happened, said):
    assert debate_of(Transcript(Agenda(0, []), **happened), 1, "", 0).failure == said


def test_the_failures_of_an_older_store_are_named(tmp_path):
    stored = [
        {"degraded": [ABSTAINED, "Where the model gave no usable opinion, the portfolio holds."]},
        {"degraded": [EXPIRED], "verdicts": [VERDICT]},
        {"degraded": [ABSTAINED], "verdicts": [VERDICT]},
        {"degraded": ["The portfolio holds, as m gave no answer: it timed out."], "answer": {}},
        {"degraded": ["Only 1 of 2 symbols fit in a prompt."], "answer": {}},
    ]
    old = Database(tmp_path / "store", MIGRATIONS[: MIGRATIONS.index(_name_failures)])
    for number, fields in enumerate(stored):
        body = debate_of(Transcript(Agenda(0, [])), number, "", 0).model_dump(exclude={"failure"}) | fields
        old.execute("INSERT INTO debates VALUES (?, 0, '', ?, '[]', '')", (number, json.dumps(body)))
    old.close()
    archive = DebateArchive(Database(tmp_path / "store", MIGRATIONS))
    failures = [archive.get(number).failure for number in range(len(stored))]
    assert failures == [ABSTAINED, EXPIRED, "", stored[3]["degraded"][0], ""]


def test_unusable_replies_are_counted_across_a_restart():
    tally = ErrorTally({})
    for started_at, replies in ((1, 100), (1, 120), (2, 6)):
        tally.answered(
            Health(service="reasoning", errors=replies, unusable_replies=replies, started_at=started_at)
        )
    assert (tally.total("reasoning"), tally.unusable_replies("reasoning")) == (127, 126)

"""The executor's store. Amounts are text, so that they never pass through a float."""

from remem.runtime.database import Migration
from remem_executor import upgrades

MIGRATIONS: list[Migration] = [
    """
    CREATE TABLE books (portfolio TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE entries (
        id INTEGER PRIMARY KEY, portfolio TEXT NOT NULL, fill_id INTEGER REFERENCES fills,
        asset TEXT NOT NULL, amount TEXT NOT NULL, kind TEXT NOT NULL
    );
    CREATE TABLE fills (
        id INTEGER PRIMARY KEY, decision_id INTEGER UNIQUE, portfolio TEXT NOT NULL, symbol TEXT NOT NULL,
        side TEXT NOT NULL, time INTEGER NOT NULL, decided_at INTEGER NOT NULL, quantity TEXT NOT NULL,
        price TEXT NOT NULL, reference_price TEXT NOT NULL, fee TEXT NOT NULL, fee_asset TEXT NOT NULL,
        cost TEXT NOT NULL, realised TEXT NOT NULL, priced_by TEXT NOT NULL,
        UNIQUE (portfolio, symbol, decided_at)
    );
    CREATE INDEX fills_of_portfolio ON fills (portfolio);
    CREATE TABLE decisions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, symbol TEXT NOT NULL, time INTEGER NOT NULL,
        action TEXT NOT NULL, move TEXT NOT NULL, reason TEXT NOT NULL, price TEXT NOT NULL,
        exposure REAL NOT NULL, target REAL NOT NULL, missing TEXT NOT NULL, debate_id INTEGER,
        order_status TEXT, detail TEXT NOT NULL
    );
    CREATE UNIQUE INDEX one_decision_a_bar ON decisions (symbol, time);
    CREATE INDEX decisions_by_time ON decisions (time);
    CREATE INDEX trades_by_time ON decisions (action, time) WHERE action != 'HOLD';
    CREATE TABLE compacted_holds (
        day INTEGER, symbol TEXT, reason TEXT, holds INTEGER NOT NULL, PRIMARY KEY (day, symbol, reason)
    ) WITHOUT ROWID;
    CREATE TABLE equity (time INTEGER PRIMARY KEY, by_portfolio TEXT NOT NULL);
    CREATE TABLE events (
        id INTEGER PRIMARY KEY, time INTEGER NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL
    );
    CREATE TABLE strategies (
        symbol TEXT, debate_id INTEGER, body TEXT NOT NULL, PRIMARY KEY (symbol, debate_id)
    )
    """,
    # Named portfolios: each has decisions and events of its own, and a flatten is kept by holding.
    """
    ALTER TABLE decisions ADD COLUMN portfolio TEXT NOT NULL DEFAULT 'main';
    ALTER TABLE decisions ADD COLUMN share REAL NOT NULL DEFAULT 1;
    UPDATE decisions SET share = 1.0 / (
        SELECT max(json_array_length(value, '$.symbols'), 1) FROM meta WHERE key = 'market'
    );
    DROP INDEX one_decision_a_bar;
    DROP INDEX decisions_by_time;
    DROP INDEX trades_by_time;
    CREATE UNIQUE INDEX one_decision_a_bar ON decisions (portfolio, symbol, time);
    CREATE INDEX decisions_by_time ON decisions (portfolio, time);
    CREATE INDEX trades_by_time ON decisions (portfolio, time) WHERE action != 'HOLD';

    ALTER TABLE compacted_holds RENAME TO holds_of_main;
    CREATE TABLE compacted_holds (
        portfolio TEXT, day INTEGER, symbol TEXT, reason TEXT, holds INTEGER NOT NULL,
        PRIMARY KEY (portfolio, day, symbol, reason)
    ) WITHOUT ROWID;
    INSERT INTO compacted_holds SELECT 'main', * FROM holds_of_main;
    DROP TABLE holds_of_main;

    ALTER TABLE events ADD COLUMN portfolio TEXT NOT NULL DEFAULT 'main';

    UPDATE books SET body = replace(body, '"stop_hit":', '"flatten":true,"stop_hit":')
        WHERE json_extract(body, '$.flattening');
    UPDATE books SET body = json_set(
        json_remove(body, '$.flattening'),
        '$.strategy', CASE WHEN portfolio IN ('hold', 'trend') THEN portfolio ELSE 'hybrid' END,
        '$.started_at', coalesce((SELECT min(time) FROM equity), 0),
        '$.decisions', coalesce(
            (SELECT seq FROM sqlite_sequence WHERE name = 'decisions' AND portfolio = 'main'), 0
        )
    )
    """,
    # What a day's decisions on a symbol have in common is stored once.
    "CREATE TABLE shared_grounds (id INTEGER PRIMARY KEY, body TEXT NOT NULL UNIQUE)",
    upgrades.group_messages_by_portfolio,
    # A home that never recorded its changes of symbols starts with its last ones.
    """
    INSERT OR IGNORE INTO meta
    SELECT 'listings', json_array(json_extract(value, '$.live_from', '$.symbols'))
    FROM meta WHERE key = 'market'
    """,
    upgrades.hand_targets_to_strategies,
    upgrades.complete_first_decisions,
    # Resting orders: an entry and its stop can both fill on the bar after one decision.
    """
    CREATE TABLE earlier_fills AS SELECT * FROM fills;
    DROP TABLE fills;
    CREATE TABLE fills (
        id INTEGER PRIMARY KEY, decision_id INTEGER UNIQUE, portfolio TEXT NOT NULL, symbol TEXT NOT NULL,
        side TEXT NOT NULL, time INTEGER NOT NULL, decided_at INTEGER NOT NULL, quantity TEXT NOT NULL,
        price TEXT NOT NULL, reference_price TEXT NOT NULL, fee TEXT NOT NULL, fee_asset TEXT NOT NULL,
        cost TEXT NOT NULL, realised TEXT NOT NULL, priced_by TEXT NOT NULL,
        UNIQUE (portfolio, symbol, decided_at, priced_by)
    );
    INSERT INTO fills SELECT * FROM earlier_fills;
    DROP TABLE earlier_fills;
    CREATE INDEX fills_of_portfolio ON fills (portfolio);

    CREATE TABLE round_trips (
        id INTEGER PRIMARY KEY, portfolio TEXT NOT NULL, symbol TEXT NOT NULL, side TEXT NOT NULL,
        opened INTEGER NOT NULL, closed INTEGER NOT NULL, entry_price REAL NOT NULL, exit_price REAL NOT NULL,
        net_return REAL NOT NULL, exit_reason TEXT NOT NULL, quantity REAL NOT NULL, profit REAL NOT NULL,
        best_return REAL, worst_return REAL, fills INTEGER NOT NULL
    );
    CREATE INDEX round_trips_of_portfolio ON round_trips (portfolio)
    """,
    upgrades.find_round_trips,
    # Outside agents: requests that must not be carried out twice, and forecasts that await their round.
    """
    CREATE TABLE agent_requests (
        portfolio TEXT, id TEXT, digest TEXT NOT NULL, effective_at INTEGER NOT NULL,
        received_at INTEGER NOT NULL, PRIMARY KEY (portfolio, id)
    ) WITHOUT ROWID;
    CREATE INDEX agent_requests_by_age ON agent_requests (received_at);
    CREATE TABLE agent_forecasts (
        portfolio TEXT, time INTEGER, scores TEXT NOT NULL, PRIMARY KEY (portfolio, time)
    ) WITHOUT ROWID
    """,
    # Perpetuals: cash moves without a fill, and a sale may open a position.
    """
    CREATE TABLE payments (
        id INTEGER PRIMARY KEY, portfolio TEXT NOT NULL, kind TEXT NOT NULL, time INTEGER NOT NULL,
        amount TEXT NOT NULL, symbol TEXT NOT NULL, quantity TEXT NOT NULL, mark TEXT NOT NULL,
        rate TEXT NOT NULL
    );
    CREATE INDEX payments_of_portfolio ON payments (portfolio);
    CREATE UNIQUE INDEX one_payment_a_settlement ON payments (portfolio, symbol, time) WHERE kind = 'funding';
    ALTER TABLE round_trips ADD COLUMN funding REAL NOT NULL DEFAULT 0
    """,
    upgrades.name_waits_for_either_side,
    "ALTER TABLE fills ADD COLUMN effect TEXT",
]

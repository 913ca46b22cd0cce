"""The executor's store. Amounts are text, so that they never pass through a float."""

MIGRATIONS = [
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
    """
]

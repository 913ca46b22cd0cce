"""The forecast trial's tables in reasoning's file."""

TRIAL_MIGRATION = """
CREATE TABLE entrants (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, kind TEXT NOT NULL, version TEXT NOT NULL, retired_at INTEGER,
    UNIQUE (name, kind, version)
);
CREATE TABLE rounds (time INTEGER PRIMARY KEY, has_outcomes INTEGER NOT NULL, body TEXT NOT NULL);
CREATE INDEX rounds_with_outcomes ON rounds (time) WHERE has_outcomes;
CREATE TABLE forecasts (
    id INTEGER PRIMARY KEY, entrant INTEGER NOT NULL, time INTEGER NOT NULL, numbers TEXT NOT NULL,
    is_open INTEGER NOT NULL, UNIQUE (entrant, time)
);
CREATE INDEX forecasts_by_time ON forecasts (time);
CREATE INDEX open_forecasts ON forecasts (time) WHERE is_open;
CREATE TABLE grounds (forecast INTEGER PRIMARY KEY, time INTEGER NOT NULL, body TEXT NOT NULL);
CREATE INDEX grounds_by_time ON grounds (time);
CREATE TABLE scores (
    entrant INTEGER, time INTEGER, score REAL NOT NULL, gain REAL NOT NULL, turnover REAL NOT NULL,
    late_gain REAL NOT NULL, PRIMARY KEY (entrant, time)
) WITHOUT ROWID;
CREATE TABLE news (known_at INTEGER NOT NULL, body TEXT NOT NULL);
CREATE INDEX news_by_time ON news (known_at);
CREATE TABLE words (time INTEGER PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE fits (
    name TEXT, cut INTEGER, recipe TEXT NOT NULL, card TEXT, weights BLOB, PRIMARY KEY (name, cut)
);
"""

-- Format version 1. Stores written with it must always open: change it only with a migration.

CREATE TABLE runs (
    run INTEGER PRIMARY KEY AUTOINCREMENT,
    flow TEXT NOT NULL,
    id TEXT NOT NULL,
    key BLOB NOT NULL,
    status TEXT NOT NULL,
    message TEXT,
    last_step INTEGER NOT NULL,
    driver INTEGER,
    lease INTEGER NOT NULL,
    UNIQUE (flow, id)
) STRICT;

-- Steps are linked rather than indexed by run, so that concurrent runs append to the same pages.
CREATE TABLE steps (
    step INTEGER PRIMARY KEY,
    previous INTEGER,
    number INTEGER NOT NULL,
    path TEXT NOT NULL,
    action TEXT NOT NULL,
    time INTEGER NOT NULL,
    stage TEXT NOT NULL,
    root BLOB NOT NULL,
    depth INTEGER NOT NULL,
    first_chunk INTEGER NOT NULL,
    chunk_count INTEGER NOT NULL,
    checksum INTEGER NOT NULL
) STRICT;

CREATE TABLE chunks (
    chunk INTEGER PRIMARY KEY,
    bytes BLOB NOT NULL
) STRICT;

-- Keys are random, so an index on them would make each item dearer as a batch grows.
CREATE TABLE pieces (
    piece INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    owner BLOB NOT NULL,
    key BLOB NOT NULL,
    path TEXT NOT NULL,
    stage TEXT NOT NULL,
    checksum INTEGER NOT NULL,
    data BLOB NOT NULL,
    input BLOB NOT NULL
) STRICT;

CREATE INDEX pieces_by_owner ON pieces (run, owner);

CREATE TABLE gates (
    run INTEGER NOT NULL,
    owner BLOB NOT NULL,
    key BLOB NOT NULL,
    question_id TEXT NOT NULL,
    path TEXT NOT NULL,
    question TEXT NOT NULL,
    answer TEXT,
    checksum INTEGER NOT NULL,
    UNIQUE (run, owner, key)
) STRICT;

-- Turns format version 1 into version 2.

-- The release that wrote version 1 names `lease` in every claim and write, and would derive wrong
-- keys for a new run. With the column renamed, such a process that has the file open fails instead.
ALTER TABLE runs RENAME COLUMN lease TO lease_token;

-- The runs that are already here keep the keys that they have used.
ALTER TABLE runs ADD COLUMN key_scheme INTEGER NOT NULL DEFAULT 1;

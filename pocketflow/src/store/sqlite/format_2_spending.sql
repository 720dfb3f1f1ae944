-- More of version 2. Each is a JSON object from names to numbers, or NULL for none.

ALTER TABLE runs ADD COLUMN spent TEXT;
ALTER TABLE runs ADD COLUMN budget TEXT;

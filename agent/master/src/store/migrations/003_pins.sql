-- The first four bytes of each master key that the minion last said it trusts.
ALTER TABLE keys ADD COLUMN pins BLOB NOT NULL DEFAULT x'';

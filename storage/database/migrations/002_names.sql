ALTER TABLE items RENAME COLUMN echo TO from_rethread;
ALTER TABLE items RENAME COLUMN cues TO ruling_strength;
DROP INDEX items_with_cues;
CREATE INDEX items_with_rulings ON items (thread_id) WHERE ruling_strength > 0;
ALTER TABLE bookmarks RENAME TO read_positions;

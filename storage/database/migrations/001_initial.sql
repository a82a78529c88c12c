-- Times are seconds since the epoch. A `body` is text when short, else zstd-compressed UTF-8.

-- One row. The index is built under this name, so changing it discards the index.
-- `unwiped` says that rows were forgotten, and the files not yet cleared of them.
CREATE TABLE store (generation TEXT NOT NULL, unwiped INTEGER NOT NULL DEFAULT 0);
INSERT INTO store (generation) VALUES (lower(hex(randomblob(8))));

CREATE TABLE threads (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    mode TEXT NOT NULL,
    client TEXT NOT NULL,
    project TEXT NOT NULL,
    created_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    title TEXT,
    parent_id INTEGER REFERENCES threads ON DELETE SET NULL,
    relation TEXT,
    parent_last_item INTEGER,
    branched_at REAL,
    window INTEGER NOT NULL,
    size INTEGER NOT NULL,
    window_start INTEGER NOT NULL,
    last_item INTEGER NOT NULL,
    dialect TEXT,
    context_window INTEGER,
    reported_tokens INTEGER,
    counted_tokens INTEGER NOT NULL,
    counted_through INTEGER NOT NULL,
    prefix_tokens INTEGER,
    warnings_given INTEGER NOT NULL,
    hinted_window INTEGER NOT NULL,
    UNIQUE (owner, name)
);
CREATE INDEX threads_by_parent ON threads (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX threads_by_project ON threads (owner, project);

-- The windows that a compaction opened; a thread's first window has no row.
CREATE TABLE windows (
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    number INTEGER NOT NULL,
    started_at REAL NOT NULL,
    strategy TEXT NOT NULL,
    after_item INTEGER NOT NULL,
    tokens_before INTEGER,
    key INTEGER,
    PRIMARY KEY (thread_id, number)
) WITHOUT ROWID;

-- `items` and `notes` only grow, in id order, so they double as the index's log of changes.
CREATE TABLE items (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    window INTEGER NOT NULL,
    role TEXT NOT NULL,
    kind TEXT NOT NULL,
    tool TEXT,
    call_id TEXT,
    at REAL NOT NULL,
    size INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    echo INTEGER NOT NULL,
    cues INTEGER NOT NULL,
    rewound INTEGER NOT NULL,
    tokens INTEGER,
    key INTEGER,
    gist TEXT,
    body NOT NULL
);
CREATE INDEX items_by_thread ON items (thread_id);
CREATE INDEX items_by_key ON items (key) WHERE key IS NOT NULL;
CREATE INDEX items_by_role ON items (thread_id, role, kind);
CREATE INDEX items_rewound ON items (thread_id) WHERE rewound;
CREATE INDEX items_with_cues ON items (thread_id) WHERE cues > 0;

-- One row a version. Its text is the bodies of the versions from `base` to itself.
CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    path TEXT NOT NULL,
    version INTEGER NOT NULL,
    base INTEGER NOT NULL,
    size INTEGER NOT NULL,
    at REAL NOT NULL,
    window INTEGER NOT NULL,
    thread_size INTEGER NOT NULL,
    replaced_at REAL,
    body NOT NULL,
    UNIQUE (thread_id, path, version)
);
CREATE INDEX notes_in_force ON notes (thread_id, replaced_at);
CREATE TRIGGER note_written AFTER INSERT ON notes BEGIN
    UPDATE notes SET replaced_at = new.at
    WHERE thread_id = new.thread_id AND path = new.path AND version = new.version - 1;
    UPDATE threads SET updated_at = max(updated_at, new.at) WHERE id = new.thread_id;
END;

CREATE TABLE decisions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    kind TEXT NOT NULL,
    target TEXT NOT NULL,
    text TEXT NOT NULL,
    at REAL NOT NULL,
    after_item INTEGER NOT NULL,
    source_item INTEGER,
    source_words TEXT,
    short_name TEXT NOT NULL,
    by_user INTEGER NOT NULL
);
CREATE INDEX decisions_by_thread ON decisions (thread_id);

-- Batches that `append_history` was given a key for.
CREATE TABLE batches (
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    key INTEGER NOT NULL,
    digest INTEGER NOT NULL,
    first_item INTEGER NOT NULL,
    last_item INTEGER NOT NULL,
    PRIMARY KEY (thread_id, key)
) WITHOUT ROWID;

-- How far each transcript file has been read.
CREATE TABLE bookmarks (
    path TEXT PRIMARY KEY,
    thread_id INTEGER REFERENCES threads ON DELETE CASCADE,
    stamp TEXT,
    position BLOB NOT NULL,
    unreadable INTEGER NOT NULL
);
CREATE INDEX bookmarks_by_thread ON bookmarks (thread_id);

-- Bearer tokens of the HTTP server. `digest` is the secret's SHA-256.
CREATE TABLE tokens (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    owner TEXT NOT NULL,
    label TEXT NOT NULL,
    created_at REAL NOT NULL,
    revoked_at REAL,
    digest BLOB NOT NULL UNIQUE
);

-- What was forgotten. `key` is the hash of an item, or of a scope in which all up to `until` stays out.
CREATE TABLE tombstones (key INTEGER PRIMARY KEY, until REAL NOT NULL);

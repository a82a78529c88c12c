-- Format 2, which docs/reference/store.md explains. Times are seconds since the epoch.
-- Later formats are made from it by `migrations.py`, so once it is released it never changes.
-- A `body` is text when short, else zstd-compressed UTF-8.

-- One row. `generation` changes whenever anyone's rows are forgotten or unshared.
-- `unwiped` says that rows were forgotten, and the files not yet cleared of them.
-- `holds_secrets` says that redaction was ever off, here or in a store whose export was imported.
CREATE TABLE state (
    generation TEXT NOT NULL,
    unwiped BOOLEAN NOT NULL,
    logical_time DOUBLE NOT NULL,
    holds_secrets BOOLEAN NOT NULL
);
INSERT INTO state VALUES (lower(hex(randomblob(8))), FALSE, 0, FALSE);

-- The same for each owner, so that writers of different owners share no row. `generation` is empty until they forget.
-- Their part of the index is built under that name, so changing it discards the part.
CREATE TABLE owners (name TEXT PRIMARY KEY, logical_time DOUBLE NOT NULL, generation TEXT NOT NULL);

CREATE TABLE threads (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    mode TEXT NOT NULL,
    client TEXT NOT NULL,
    project TEXT NOT NULL,
    created_at DOUBLE NOT NULL,
    updated_at DOUBLE NOT NULL,
    title TEXT,
    parent_id INTEGER REFERENCES threads ON DELETE SET NULL,
    relation TEXT,
    parent_last_item INTEGER,
    branched_at DOUBLE,
    "window" INTEGER NOT NULL,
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
    key INTEGER NOT NULL,
    remote TEXT NOT NULL,
    renamed_at DOUBLE,
    branch TEXT NOT NULL,
    rules_told INTEGER NOT NULL,
    live_items_set_at DOUBLE NOT NULL,
    checkout INTEGER NOT NULL,
    UNIQUE (owner, name)
);
CREATE INDEX threads_by_key ON threads (owner, key);
CREATE INDEX threads_by_parent ON threads (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX threads_by_project ON threads (owner, project, remote);
CREATE INDEX threads_by_remote ON threads (owner, remote);

-- The windows that a compaction opened; a thread's first window has no row.
CREATE TABLE windows (
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    number INTEGER NOT NULL,
    started_at DOUBLE NOT NULL,
    strategy TEXT NOT NULL,
    after_item INTEGER NOT NULL,
    tokens_before INTEGER,
    key INTEGER,
    PRIMARY KEY (thread_id, number)
);

CREATE TABLE items (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    "window" INTEGER NOT NULL,
    role TEXT NOT NULL,
    kind TEXT NOT NULL,
    tool TEXT,
    call_id TEXT,
    at DOUBLE NOT NULL,
    size INTEGER NOT NULL,
    failed BOOLEAN NOT NULL,
    from_rethread BOOLEAN NOT NULL,
    ruling_strength INTEGER NOT NULL,
    action_kind INTEGER NOT NULL,
    rewound BOOLEAN NOT NULL,
    tokens INTEGER,
    key INTEGER NOT NULL,
    body BLOB NOT NULL,
    moved_ids TEXT,
    provider_fields BLOB -- room for what a provider signed or encrypted, and wants back unchanged
);
CREATE INDEX items_by_thread ON items (thread_id);
CREATE INDEX items_by_window ON items (thread_id, "window");
CREATE INDEX items_by_key ON items (key);
CREATE INDEX items_by_role ON items (thread_id, role, kind);
CREATE INDEX items_rewound ON items (thread_id) WHERE rewound;
CREATE INDEX items_with_rulings ON items (thread_id) WHERE ruling_strength > 0;
CREATE INDEX items_with_actions ON items (thread_id, action_kind) WHERE action_kind > 0;

-- One row a version. In a thread's note, its text is the bodies of the versions from `base` to itself.
-- A project's note is spread over the threads that wrote it, and its versions are chained by `replaces`.
CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    path TEXT NOT NULL,
    version INTEGER NOT NULL,
    base INTEGER NOT NULL,
    size INTEGER NOT NULL,
    at DOUBLE NOT NULL,
    "window" INTEGER NOT NULL,
    thread_size INTEGER NOT NULL,
    replaced_at DOUBLE,
    logical_time DOUBLE NOT NULL,
    after_item INTEGER NOT NULL,
    moved_ids TEXT NOT NULL,
    scope TEXT NOT NULL,
    action TEXT NOT NULL,
    replaces DOUBLE NOT NULL,
    renamed_from TEXT NOT NULL,
    by_user BOOLEAN NOT NULL,
    written_as INTEGER NOT NULL,
    body BLOB NOT NULL,
    secret_tail INTEGER NOT NULL DEFAULT 0, -- characters at its end that began a secret, in a store that keeps those
    UNIQUE (thread_id, scope, path, version)
);
CREATE INDEX notes_of_projects ON notes (logical_time) WHERE scope = 'project';
CREATE INDEX notes_in_force ON notes (thread_id, replaced_at);

CREATE TABLE decisions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    kind TEXT NOT NULL,
    target TEXT NOT NULL,
    text TEXT NOT NULL,
    at DOUBLE NOT NULL,
    after_item INTEGER NOT NULL,
    source_item INTEGER,
    source_words TEXT,
    short_name TEXT NOT NULL,
    by_user BOOLEAN NOT NULL,
    logical_time DOUBLE NOT NULL,
    scope TEXT NOT NULL,
    proposed BOOLEAN NOT NULL,
    moved_ids TEXT,
    turn_item INTEGER,
    source_was_rewound BOOLEAN NOT NULL,
    turn_was_rewound BOOLEAN NOT NULL
);
CREATE INDEX decisions_by_thread ON decisions (thread_id);
CREATE INDEX decisions_of_projects ON decisions (logical_time) WHERE scope = 'project';
CREATE INDEX decisions_cancelling ON decisions (at) WHERE kind = 'cancel_goal';
CREATE INDEX decisions_calling_off ON decisions (thread_id) WHERE kind IN ('cancel_goal', 'defer_goal', 'replace_solution');
CREATE INDEX decisions_by_target ON decisions (target);
CREATE INDEX decisions_rewound ON decisions (thread_id) WHERE source_was_rewound OR turn_was_rewound;
CREATE INDEX decisions_on_pins ON decisions (thread_id) WHERE scope = 'pin';

-- Batches that `append_history` was given a key for.
CREATE TABLE batches (
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    key INTEGER NOT NULL,
    digest INTEGER NOT NULL,
    first_item INTEGER NOT NULL,
    last_item INTEGER NOT NULL,
    PRIMARY KEY (thread_id, key)
);

-- How far each transcript file has been read.
CREATE TABLE read_positions (
    path TEXT PRIMARY KEY,
    thread_id INTEGER REFERENCES threads ON DELETE CASCADE,
    stamp TEXT,
    position BLOB NOT NULL,
    unreadable INTEGER NOT NULL
);
CREATE INDEX read_positions_by_thread ON read_positions (thread_id);

-- Bearer tokens of the HTTP server. `digest` is the secret's SHA-256.
CREATE TABLE tokens (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    owner TEXT NOT NULL,
    label TEXT NOT NULL,
    created_at DOUBLE NOT NULL,
    revoked_at DOUBLE,
    digest BLOB NOT NULL UNIQUE
);

-- OAuth clients that registered themselves. `metadata` is JSON.
CREATE TABLE oauth_clients (id INTEGER PRIMARY KEY AUTOINCREMENT, client_id TEXT NOT NULL UNIQUE, metadata TEXT NOT NULL);

-- What a person granted an OAuth client by signing in with a token. Each digest is a secret's SHA-256.
CREATE TABLE grants (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    token_id INTEGER NOT NULL REFERENCES tokens ON DELETE CASCADE,
    client_id TEXT NOT NULL,
    client_name TEXT NOT NULL,
    resource TEXT NOT NULL,
    scope TEXT NOT NULL,
    redirect_uri TEXT NOT NULL,
    redirect_was_given BOOLEAN NOT NULL,
    code_challenge TEXT NOT NULL,
    created_at DOUBLE NOT NULL,
    renewed_at DOUBLE,
    expires_at DOUBLE NOT NULL,
    code_digest BLOB NOT NULL UNIQUE,
    series_digest BLOB UNIQUE,
    refresh_digest BLOB,
    last_refresh_digest BLOB
);

CREATE TABLE access_tokens (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    grant_id INTEGER NOT NULL REFERENCES grants ON DELETE CASCADE,
    expires_at DOUBLE NOT NULL,
    digest BLOB NOT NULL UNIQUE
);
CREATE INDEX access_tokens_by_grant ON access_tokens (grant_id);

-- What was forgotten. `key` is the hash of an item, or of a scope in which all up to `until` stays out.
-- `synced_for` is the owner whose other machines were told, and then it holds for that owner alone. Else it is empty.
CREATE TABLE tombstones (
    key INTEGER NOT NULL,
    until DOUBLE NOT NULL,
    change_id INTEGER NOT NULL,
    synced_for TEXT NOT NULL,
    PRIMARY KEY (key, synced_for)
);

-- Where sync stands, as JSON. A server has a row for each machine. A machine has one, with the key 0.
CREATE TABLE sync_links (owner TEXT NOT NULL, key INTEGER NOT NULL, state TEXT NOT NULL, PRIMARY KEY (owner, key));

-- The threads of a machine that its server has.
CREATE TABLE shared_threads (thread_id INTEGER PRIMARY KEY REFERENCES threads ON DELETE CASCADE);

-- Each forgetting that all of an owner's stores must carry out, as JSON with no text. NULL once its server is left.
CREATE TABLE forget_requests (owner TEXT NOT NULL, key INTEGER NOT NULL, request TEXT, PRIMARY KEY (owner, key));

-- A team is named as the owner of its copies is: `team:NAME`.
CREATE TABLE team_members (member TEXT NOT NULL, team TEXT NOT NULL, PRIMARY KEY (member, team));

-- `project` is a remote, or else a folder. `position` is how far the author's log has been copied for the team.
-- A project whose remote has changed has a row for each, and they have one `first_project`.
CREATE TABLE shares (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    team TEXT NOT NULL,
    author TEXT NOT NULL,
    project TEXT NOT NULL,
    position INTEGER NOT NULL,
    first_project TEXT NOT NULL,
    began_at DOUBLE NOT NULL,
    UNIQUE (author, project)
);
CREATE INDEX shares_by_team ON shares (team);

-- A copy stands only while its share and its original do, and the original has lost nothing more.
CREATE TABLE team_copies (
    thread_id INTEGER PRIMARY KEY REFERENCES threads ON DELETE CASCADE,
    share_id INTEGER NOT NULL,
    original_id INTEGER NOT NULL,
    losses_seen INTEGER NOT NULL
);
CREATE INDEX team_copies_by_share ON team_copies (share_id, original_id);

-- How many forgettings have changed a thread.
CREATE TABLE thread_losses (thread_id INTEGER PRIMARY KEY REFERENCES threads ON DELETE CASCADE, losses INTEGER NOT NULL);

-- In bytes, of which `used` counts the log up to `counted_through`. The empty owner's row has the default.
CREATE TABLE quotas (owner TEXT PRIMARY KEY, allowed INTEGER, used INTEGER NOT NULL, counted_through INTEGER NOT NULL);

-- The log. An entry points at rows, from `first_id` to `last_id`, and holds no text.
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    owner TEXT,
    thread_id INTEGER REFERENCES threads ON DELETE CASCADE,
    kind TEXT NOT NULL,
    first_id INTEGER,
    last_id INTEGER,
    stored_at DOUBLE NOT NULL DEFAULT ((julianday('now') - 2440587.5) * 86400),
    link INTEGER -- the link of sync by which it came, and does not go back
);
CREATE INDEX changes_by_thread ON changes (thread_id);
CREATE INDEX changes_by_owner ON changes (owner, id);

-- What changes a row at a time is logged here, so that no code can leave it out.
CREATE TRIGGER thread_opened AFTER INSERT ON threads BEGIN
    INSERT INTO changes (owner, thread_id, kind) VALUES (new.owner, new.id, 'thread');
END;
CREATE TRIGGER thread_described AFTER UPDATE OF title, project, mode, renamed_at ON threads
WHEN (new.title, new.project, new.mode, new.renamed_at) IS NOT (old.title, old.project, old.mode, old.renamed_at) BEGIN
    INSERT INTO changes (owner, thread_id, kind) VALUES (new.owner, new.id, 'thread');
END;
CREATE TRIGGER thread_linked AFTER UPDATE OF parent_id, parent_last_item, branched_at ON threads
WHEN (new.parent_id, new.parent_last_item, new.branched_at) IS NOT (old.parent_id, old.parent_last_item, old.branched_at)
BEGIN
    INSERT INTO changes (owner, thread_id, kind) VALUES (new.owner, new.id, 'parent');
END;
CREATE TRIGGER live_items_set AFTER UPDATE OF live_items_set_at ON threads
WHEN new.live_items_set_at != old.live_items_set_at BEGIN
    INSERT INTO changes (owner, thread_id, kind, first_id, last_id) VALUES (new.owner, new.id, 'rewind', 0, new.last_item);
END;
CREATE TRIGGER window_opened AFTER INSERT ON windows BEGIN
    INSERT INTO changes (owner, thread_id, kind, first_id, last_id)
    SELECT owner, id, 'window', new.number, new.number FROM threads WHERE id = new.thread_id;
END;
CREATE TRIGGER note_written AFTER INSERT ON notes BEGIN
    UPDATE notes SET replaced_at = new.logical_time
    WHERE thread_id = new.thread_id AND scope = 'thread' AND path = new.path AND version = new.version - 1
    AND new.scope = 'thread';
    UPDATE threads SET updated_at = max(updated_at, new.at) WHERE id = new.thread_id AND NOT new.by_user;
    INSERT INTO owners SELECT owner, new.logical_time, '' FROM threads WHERE id = new.thread_id
    ON CONFLICT (name) DO UPDATE SET logical_time = max(owners.logical_time, excluded.logical_time);
    INSERT INTO changes (owner, thread_id, kind, first_id, last_id)
    SELECT owner, id, 'note', new.id, new.id FROM threads WHERE id = new.thread_id;
END;
CREATE TRIGGER decision_recorded AFTER INSERT ON decisions BEGIN
    INSERT INTO owners SELECT owner, new.logical_time, '' FROM threads WHERE id = new.thread_id
    ON CONFLICT (name) DO UPDATE SET logical_time = max(owners.logical_time, excluded.logical_time);
    INSERT INTO changes (owner, thread_id, kind, first_id, last_id)
    SELECT owner, id, 'decision', new.id, new.id FROM threads WHERE id = new.thread_id;
END;
CREATE TRIGGER decision_rewound AFTER UPDATE OF source_was_rewound, turn_was_rewound ON decisions
WHEN (new.source_was_rewound, new.turn_was_rewound) IS NOT (old.source_was_rewound, old.turn_was_rewound) BEGIN
    INSERT INTO changes (owner, thread_id, kind, first_id, last_id)
    SELECT owner, id, 'rewind', 0, last_item FROM threads WHERE id = new.thread_id;
END;

"""The schema. Entry n takes a database from version n to n + 1; never edit a released one."""

MIGRATIONS = [
    """
    CREATE TABLE boards (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        uid TEXT NOT NULL,
        time REAL NOT NULL,
        verdict TEXT NOT NULL,
        source TEXT NOT NULL,
        serial TEXT NOT NULL,
        name TEXT COLLATE NOCASE AS (iif(serial != '', serial, source)) STORED,
        product TEXT NOT NULL,
        reason TEXT NOT NULL,
        defects TEXT NOT NULL,
        near_misses TEXT NOT NULL,
        model TEXT NOT NULL,
        thresholds TEXT NOT NULL,
        golden TEXT,
        scale REAL,
        to_frame TEXT,
        shadow INTEGER NOT NULL,
        milliseconds REAL NOT NULL,
        width INTEGER NOT NULL,
        height INTEGER NOT NULL,
        sampled INTEGER NOT NULL,
        priority REAL,
        image TEXT,
        image_hash TEXT,
        revision INTEGER NOT NULL  -- of its latest label; 0 while it has none
    );
    CREATE INDEX boards_by_time ON boards (time);
    CREATE INDEX boards_by_name ON boards (name, time, verdict, product);
    CREATE INDEX boards_by_verdict ON boards (verdict, time);
    CREATE INDEX boards_by_product ON boards (product, time, verdict);
    CREATE INDEX boards_waiting ON boards (sampled, priority) WHERE priority IS NOT NULL;
    CREATE INDEX boards_labelled ON boards (image_hash, revision) WHERE revision > 0;
    CREATE INDEX boards_removable ON boards (verdict, time)
        WHERE image IS NOT NULL AND revision = 0;

    -- The model's calls again, one a row, for search and the heat map. x and y run from 0 to 1.
    CREATE TABLE calls (
        board_id INTEGER NOT NULL REFERENCES boards ON DELETE CASCADE,
        time REAL NOT NULL,
        product TEXT NOT NULL,
        label TEXT NOT NULL,
        x REAL NOT NULL,
        y REAL NOT NULL
    );
    CREATE INDEX calls_by_board ON calls (board_id, label);
    CREATE INDEX calls_by_label ON calls (label, time, board_id, product);
    CREATE INDEX calls_by_product ON calls (product, time, label);

    CREATE TABLE alerts (
        board_id INTEGER PRIMARY KEY REFERENCES boards ON DELETE CASCADE,
        acknowledged_by TEXT,
        acknowledged_at REAL
    );
    CREATE INDEX alerts_open ON alerts (board_id) WHERE acknowledged_by IS NULL;

    -- Never changed or deleted: a correction is a new row.
    CREATE TABLE labels (
        revision INTEGER PRIMARY KEY,
        board_id INTEGER NOT NULL REFERENCES boards,
        time REAL NOT NULL,
        author TEXT NOT NULL,
        note TEXT NOT NULL,
        boxes TEXT NOT NULL,
        false_calls TEXT NOT NULL,
        covered TEXT
    );
    CREATE INDEX labels_by_board ON labels (board_id);

    -- What each board's latest label says about the verdict.
    CREATE TABLE reviews (
        board_id INTEGER PRIMARY KEY REFERENCES boards,
        time REAL NOT NULL,
        product TEXT NOT NULL,
        model TEXT NOT NULL,
        verdict TEXT NOT NULL,
        sampled INTEGER NOT NULL,
        calls INTEGER NOT NULL,
        false_calls INTEGER NOT NULL,
        missed INTEGER NOT NULL,
        defective INTEGER NOT NULL
    );

    -- Running totals, so that charts cost the same with a million boards as with a hundred.
    CREATE TABLE board_tallies (
        slot INTEGER NOT NULL,
        product TEXT NOT NULL,
        passed INTEGER NOT NULL,
        failed INTEGER NOT NULL,
        errors INTEGER NOT NULL,
        first_passed INTEGER NOT NULL,
        first_failed INTEGER NOT NULL,
        PRIMARY KEY (slot, product)
    ) WITHOUT ROWID;
    CREATE TABLE class_tallies (
        label TEXT NOT NULL,
        slot INTEGER NOT NULL,
        product TEXT NOT NULL,
        calls INTEGER NOT NULL,
        PRIMARY KEY (label, slot, product)
    ) WITHOUT ROWID;
    CREATE TABLE classes (label TEXT PRIMARY KEY) WITHOUT ROWID;

    CREATE TABLE inspected_files (
        name BLOB PRIMARY KEY,
        stamp TEXT NOT NULL,
        hash TEXT NOT NULL
    ) WITHOUT ROWID;

    CREATE TABLE products (
        name TEXT PRIMARY KEY,
        active INTEGER NOT NULL DEFAULT 0,
        golden TEXT,
        scale REAL,
        thresholds TEXT NOT NULL,
        ignore_zones TEXT NOT NULL
    );

    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        topic TEXT NOT NULL,
        payload TEXT NOT NULL
    );
    """,
    """
    DROP INDEX boards_by_time;
    CREATE INDEX boards_by_time ON boards (time, name);
    """,
    """
    -- NULL once the verdict has aged out, after which the mark lasts only as long as its file.
    ALTER TABLE inspected_files ADD COLUMN board_id INTEGER REFERENCES boards ON DELETE SET NULL;
    CREATE INDEX inspected_files_by_board ON inspected_files (board_id);

    CREATE TABLE milestones (
        seconds REAL PRIMARY KEY,  -- by the station's own count
        time REAL NOT NULL,
        board_id INTEGER NOT NULL
    ) WITHOUT ROWID;
    """,
    """
    ALTER TABLE boards ADD COLUMN reference TEXT;

    ALTER TABLE products ADD COLUMN from_good_boards INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE products ADD COLUMN reference TEXT;
    ALTER TABLE products ADD COLUMN outline TEXT NOT NULL DEFAULT 'null';
    ALTER TABLE products ADD COLUMN false_rejects REAL;
    ALTER TABLE products ADD COLUMN notice TEXT NOT NULL DEFAULT '';

    CREATE TABLE good_boards (
        product TEXT NOT NULL,
        sha256 TEXT NOT NULL,
        image TEXT NOT NULL,
        name TEXT NOT NULL,
        author TEXT NOT NULL,
        time REAL NOT NULL,
        removed INTEGER NOT NULL,  -- 1 until its file has been deleted
        PRIMARY KEY (product, sha256)
    ) WITHOUT ROWID;
    CREATE INDEX good_boards_by_hash ON good_boards (sha256);

    -- Never deleted, because verdicts name them.
    CREATE TABLE reference_versions (
        product TEXT NOT NULL,
        id TEXT NOT NULL,
        time REAL NOT NULL,
        model TEXT NOT NULL,
        inputs TEXT NOT NULL,
        outline TEXT NOT NULL,
        boards TEXT NOT NULL,
        PRIMARY KEY (product, id)
    );
    """,
    """
    -- An undo is a row too. It takes back the newest label of its board that still stands.
    ALTER TABLE labels ADD COLUMN undo INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE labels ADD COLUMN displaced TEXT NOT NULL DEFAULT '{}';

    -- The boxes of each board's latest label again, for counting and search.
    CREATE TABLE labelled_boxes (
        board_id INTEGER NOT NULL REFERENCES boards,
        label TEXT NOT NULL
    );
    INSERT INTO labelled_boxes SELECT board_id, json_extract(box.value, '$.label')
        FROM labels CROSS JOIN boards ON boards.id = board_id AND boards.revision = labels.revision,
             json_each(labels.boxes) AS box;
    CREATE INDEX labelled_boxes_by_board ON labelled_boxes (board_id);
    CREATE INDEX labelled_boxes_by_label ON labelled_boxes (label, board_id);

    -- Names that people made up or changed here. Labels and verdicts keep the name of their day.
    CREATE TABLE names (
        name TEXT PRIMARY KEY,
        state TEXT NOT NULL DEFAULT 'proposed',
        successor TEXT
    ) WITHOUT ROWID;

    -- Never changed or deleted.
    CREATE TABLE changes (
        id INTEGER PRIMARY KEY,
        time REAL NOT NULL,
        author TEXT NOT NULL,
        kind TEXT NOT NULL,
        subject TEXT NOT NULL,
        before TEXT NOT NULL,
        after TEXT NOT NULL
    );
    CREATE INDEX changes_by_subject ON changes (kind, subject);
    -- A station that is already at work needs no guide to its first steps.
    INSERT INTO changes (time, author, kind, subject, before, after)
        SELECT strftime('%s'), 'the upgrade', 'guide', '', 'true', 'false' FROM boards LIMIT 1;

    ALTER TABLE products ADD COLUMN version INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE boards ADD COLUMN recipe_version INTEGER;
    """,
    """
    ALTER TABLE products ADD COLUMN number INTEGER;
    ALTER TABLE products ADD COLUMN serial_pattern TEXT NOT NULL DEFAULT '';
    ALTER TABLE products ADD COLUMN view TEXT NOT NULL DEFAULT '';
    ALTER TABLE products ADD COLUMN view_of TEXT NOT NULL DEFAULT '';
    ALTER TABLE products ADD COLUMN source TEXT NOT NULL DEFAULT '';
    ALTER TABLE products ADD COLUMN view_seconds REAL;
    ALTER TABLE products ADD COLUMN panel TEXT NOT NULL DEFAULT 'null';
    ALTER TABLE products ADD COLUMN geometry TEXT NOT NULL DEFAULT 'null';
    ALTER TABLE products ADD COLUMN placements TEXT;

    ALTER TABLE boards ADD COLUMN lot TEXT NOT NULL DEFAULT '';
    ALTER TABLE boards ADD COLUMN retest INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE boards ADD COLUMN frame_id INTEGER;
    ALTER TABLE boards ADD COLUMN places TEXT NOT NULL DEFAULT '[]';
    ALTER TABLE boards ADD COLUMN panel TEXT NOT NULL DEFAULT '';
    ALTER TABLE boards ADD COLUMN panel_uid TEXT;
    ALTER TABLE boards ADD COLUMN position INTEGER;
    ALTER TABLE boards ADD COLUMN view TEXT NOT NULL DEFAULT '';
    ALTER TABLE boards ADD COLUMN recipe TEXT NOT NULL DEFAULT '';
    ALTER TABLE boards ADD COLUMN part_of TEXT;
    ALTER TABLE boards ADD COLUMN other_views TEXT NOT NULL DEFAULT '[]';
    CREATE INDEX boards_by_lot ON boards (lot, time) WHERE lot != '';
    CREATE INDEX boards_by_panel ON boards (panel COLLATE NOCASE) WHERE panel != '';

    ALTER TABLE calls ADD COLUMN recipe TEXT NOT NULL DEFAULT '';
    ALTER TABLE calls ADD COLUMN designator TEXT;
    CREATE INDEX calls_by_designator ON calls (time, product, designator)
        WHERE designator IS NOT NULL;

    ALTER TABLE board_tallies ADD COLUMN skipped INTEGER NOT NULL DEFAULT 0;
    """,
    """
    ALTER TABLE good_boards ADD COLUMN confirmed INTEGER NOT NULL DEFAULT 0;
    """,
    """
    -- Changes that were made as one share this number, which is the id of one of them.
    ALTER TABLE changes ADD COLUMN batch INTEGER;
    CREATE INDEX changes_by_batch ON changes (batch) WHERE batch IS NOT NULL;
    -- Until now, a product's further views were removed one by one, just before it.
    UPDATE changes SET batch = (
        SELECT min(owner.id) FROM changes AS owner
        WHERE owner.kind = 'product' AND owner.after = 'null' AND owner.id > changes.id
        AND owner.subject = json_extract(changes.before, '$.view_of')
        AND owner.time - changes.time < 10
    ) WHERE kind = 'product' AND after = 'null';
    UPDATE changes SET batch = id WHERE id IN (SELECT batch FROM changes);

    -- Restoring could take the name of a product's first view, which then passed boards alone.
    UPDATE products SET view = iif(
        EXISTS (SELECT 1 FROM products AS other
                WHERE other.view_of = products.name AND other.view = 'top'), 'first', 'top')
    WHERE view = '' AND name IN (SELECT view_of FROM products);
    """,
    """
    -- The station's own classifier that named the calls, and their labels before any naming.
    ALTER TABLE boards ADD COLUMN classifier TEXT NOT NULL DEFAULT '';
    ALTER TABLE boards ADD COLUMN found_as TEXT NOT NULL DEFAULT '[]';
    """,
    """
    DROP INDEX boards_by_lot;
    CREATE INDEX boards_by_lot ON boards (lot COLLATE NOCASE, time) WHERE lot != '';
    """,
    """
    ALTER TABLE labels RENAME COLUMN covered TO annotated_classes;

    -- Until now, a label from Gallery held the board's other calls among its boxes, with the
    -- model's score in place of 1. Imported boxes may have a score too, and are real labels.
    ALTER TABLE labels ADD COLUMN unseen_calls TEXT NOT NULL DEFAULT '[]';
    UPDATE labels SET
        boxes = (SELECT json_group_array(json(value)) FROM json_each(labels.boxes)
                 WHERE ifnull(json_extract(value, '$.confidence'), 1) >= 1),
        unseen_calls = (SELECT json_group_array(json(value)) FROM json_each(labels.boxes)
                        WHERE json_extract(value, '$.confidence') < 1)
    WHERE (SELECT verdict FROM boards WHERE id = board_id) != 'imported' AND EXISTS (
        SELECT 1 FROM json_each(labels.boxes) WHERE json_extract(value, '$.confidence') < 1);
    DELETE FROM labelled_boxes;
    INSERT INTO labelled_boxes SELECT board_id, json_extract(box.value, '$.label')
        FROM labels CROSS JOIN boards ON boards.id = board_id AND boards.revision = labels.revision,
             json_each(labels.boxes) AS box;

    -- The name that each number key gives on Label.
    CREATE TABLE number_keys (key INTEGER PRIMARY KEY, name TEXT NOT NULL);
    """,
    """
    -- Why each defect fails, and the readings that the control charts follow.
    ALTER TABLE boards ADD COLUMN explanations TEXT NOT NULL DEFAULT '[]';
    ALTER TABLE boards ADD COLUMN anomaly_score REAL;
    ALTER TABLE boards ADD COLUMN light REAL;
    ALTER TABLE boards ADD COLUMN focus REAL;
    ALTER TABLE boards ADD COLUMN centre_x REAL;
    ALTER TABLE boards ADD COLUMN centre_y REAL;
    """,
    """
    ALTER TABLE products ADD COLUMN critical TEXT NOT NULL DEFAULT '[]';

    -- The settings that inspect a view for as long as its saved ones wait for their proof.
    CREATE TABLE baselines (
        name TEXT PRIMARY KEY,
        settings TEXT NOT NULL,
        version INTEGER NOT NULL,
        is_stopped INTEGER NOT NULL
    );
    """,
    """
    ALTER TABLE baselines ADD COLUMN is_imported INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE baselines ADD COLUMN is_added INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE baselines ADD COLUMN is_removed INTEGER NOT NULL DEFAULT 0;
    """,
    """
    -- Only lots that NOCASE cannot fold are filled in, so that a large table is not written again.
    ALTER TABLE boards ADD COLUMN folded_lot TEXT;
    UPDATE boards SET folded_lot = fold_case(lot) WHERE lot != '' AND lot GLOB '*[^ -~]*';
    DROP INDEX boards_by_lot;
    CREATE INDEX boards_by_lot ON boards (ifnull(folded_lot, lot) COLLATE NOCASE, time)
        WHERE lot != '';
    """,
]

"""Writes the samples with SQLite itself: a database, and a log that changes it. Run it in this folder."""

import shutil
import sqlite3
import tempfile

with tempfile.TemporaryDirectory() as folder:
    db = sqlite3.connect(f"{folder}/shop.db", isolation_level=None)
    db.executescript("""
        PRAGMA page_size = 512;
        PRAGMA journal_mode = WAL;
        CREATE TABLE orders (
            id INTEGER NOT NULL, -- a comment, (with a bracket
            "the ""note" TEXT DEFAULT 'a,b', twice AS (id * 2), [total] DECIMAL(10, 2), PRIMARY KEY (id));
        CREATE TABLE tags (label, shop, item, PRIMARY KEY (item DESC, shop)) WITHOUT ROWID;
        CREATE TABLE log (line);
        INSERT INTO log VALUES ('same');
    """)
    db.executemany("INSERT INTO orders VALUES (?, 'open', 1.5)", [(n,) for n in range(60)])
    db.executemany("INSERT INTO tags VALUES ('new', 'north', ?)", [(n,) for n in range(60)])
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    db.executescript("""
        BEGIN;
        UPDATE orders SET total = -70000 WHERE id = 41;
        INSERT INTO orders VALUES (-1, printf('%.700c', 'é'), x'ff00');
        DELETE FROM tags WHERE item = 7;
        ALTER TABLE log ADD COLUMN level;
        INSERT INTO log VALUES ('same', NULL);
        COMMIT;
    """)
    shutil.copy(f"{folder}/shop.db", ".")
    shutil.copy(f"{folder}/shop.db-wal", ".")
    db.close()

"""Usage: DATABASE OLD NEW. Replaces a text in the rows of the first column that holds it."""

import sqlite3
import sys


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def replace(path: str, old: str, new: str) -> bool:
    database = sqlite3.connect(path, isolation_level=None)
    columns = database.execute(
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        " WHERE t.type = 'table' AND t.sql NOT LIKE 'CREATE VIRTUAL%'"
    ).fetchall()
    for names in columns:
        table, column = map(quoted, names)
        update = f"UPDATE {table} SET {column} = replace({column}, :old, :new) WHERE instr({column}, :old)"
        if database.execute(update, {"old": old, "new": new}).rowcount:
            return True
    return False


if not replace(*sys.argv[1:]):
    sys.exit("no row holds the text of `replace`")

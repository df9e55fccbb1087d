"""A reader beside a write transaction: free with a write-ahead log, locked out without one."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import calibrate

WORK = """
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
    INSERT INTO totals SELECT sum(i) FROM n
"""


def read_beside_a_write(overlap, path, journal_mode):
    def connect():
        return closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False))

    def write(size):
        writer.execute("BEGIN EXCLUSIVE")
        writer.execute(WORK, (size,))
        writer.execute("COMMIT")

    def read():
        return reader.execute("SELECT token FROM result").fetchall()

    with connect() as writer, connect() as reader, ThreadPoolExecutor(1) as pool:
        writer.executescript(f"""
            PRAGMA journal_mode = {journal_mode}; PRAGMA synchronous = OFF;
            CREATE TABLE totals (total); CREATE TABLE result (token); INSERT INTO result VALUES (0);
        """)
        for trial in overlap.does_not_wait(size=(1, 1 << 26)):
            writer.execute("UPDATE result SET token = ?", (trial.token,))
            trial.verify(trial.throughout(pool.submit(write, trial.size), read))


def test_read_does_not_wait_with_a_write_ahead_log(overlap, tmp_path):
    read_beside_a_write(overlap, tmp_path / "db", "WAL")


def test_read_with_a_rollback_journal_is_a_violation(overlap, tmp_path):
    with pytest.raises(calibrate.OrderingViolation):
        read_beside_a_write(overlap, tmp_path / "db", "DELETE")

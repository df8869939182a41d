"""Frees PostgreSQL's write lock from a process that froze in the middle of a statement."""

from sqlalchemy import text

# The idle timeout covers only the pauses between statements, and no timeout interrupts a backend
# that is waiting for the rest of a COPY. A row lock on the counters holds RowShareLock.
END_FROZEN_WRITERS = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
      AND state = 'active' AND wait_event_type = 'Client'
      AND query_start < now() - make_interval(secs => :seconds)
      AND pid IN (
        SELECT pid FROM pg_locks WHERE relation = 'counters'::regclass AND mode = 'RowShareLock'
      )
      AND (:waited OR pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity))
""")

-- Times are milliseconds since 1970.

CREATE TABLE tenants (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    -- BLAKE3 of the token, or NULL for a tenant that is revoked.
    token_hash BLOB UNIQUE,
    -- The limits that an operator has set, as a JSON object.
    limits TEXT NOT NULL DEFAULT '{}',
    -- The sum of its jobs' `stored`, which the triggers keep.
    stored INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE jobs (
    -- The order of submission, which would tell a tenant of the others' jobs.
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    tenant INTEGER NOT NULL REFERENCES tenants,
    name TEXT NOT NULL,
    ranks INTEGER NOT NULL,
    state TEXT NOT NULL,
    submitted INTEGER NOT NULL,
    started INTEGER,
    ended INTEGER,
    cpu_ms INTEGER NOT NULL DEFAULT 0,
    peak_memory INTEGER NOT NULL DEFAULT 0,
    exit_status INTEGER,
    passed_limit TEXT,
    file_count INTEGER NOT NULL DEFAULT 0,
    stored INTEGER NOT NULL,
    -- The long columns come last, so that a list need not read them.
    report TEXT,
    facts TEXT,
    -- The spec and the names of the modules as JSON, until the job ends.
    plan TEXT
) STRICT;

CREATE INDEX jobs_of_tenant ON jobs (tenant, number);
CREATE INDEX jobs_by_end ON jobs (ended);

CREATE TABLE files (
    job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    path TEXT NOT NULL,
    size INTEGER NOT NULL,
    PRIMARY KEY (job, path)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN
    UPDATE tenants SET stored = stored + new.stored WHERE id = new.tenant;
END;

CREATE TRIGGER job_resized AFTER UPDATE OF stored ON jobs BEGIN
    UPDATE tenants SET stored = stored + new.stored - old.stored WHERE id = new.tenant;
END;

CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN
    UPDATE tenants SET stored = stored - old.stored WHERE id = old.tenant;
END;

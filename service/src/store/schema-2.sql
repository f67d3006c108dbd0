-- The value of a submission's Idempotency-Key header.
ALTER TABLE jobs ADD COLUMN idempotency_key TEXT;
CREATE UNIQUE INDEX jobs_by_key ON jobs (tenant, idempotency_key) WHERE idempotency_key IS NOT NULL;

-- The jobs that the operator has cancelled, for the service to act on.
CREATE TABLE cancellations (
    job TEXT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

-- What has been asked of a cluster's scheduler, until it is known to be released.
CREATE TABLE allocations (
    name TEXT PRIMARY KEY,
    cluster TEXT NOT NULL
) STRICT, WITHOUT ROWID;

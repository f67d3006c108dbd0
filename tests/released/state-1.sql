-- A database of schema version 1. It stands for what users have, so it never changes.
CREATE TABLE tenants ( id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, token_hash BLOB UNIQUE, limits TEXT NOT NULL DEFAULT '{}', stored INTEGER NOT NULL DEFAULT 0 ) STRICT;
CREATE TABLE jobs ( number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, tenant INTEGER NOT NULL REFERENCES tenants, name TEXT NOT NULL, ranks INTEGER NOT NULL, state TEXT NOT NULL, submitted INTEGER NOT NULL, started INTEGER, ended INTEGER, cpu_ms INTEGER NOT NULL DEFAULT 0, peak_memory INTEGER NOT NULL DEFAULT 0, exit_status INTEGER, passed_limit TEXT, file_count INTEGER NOT NULL DEFAULT 0, stored INTEGER NOT NULL, report TEXT, facts TEXT, plan TEXT ) STRICT;
CREATE INDEX jobs_of_tenant ON jobs (tenant, number);
CREATE INDEX jobs_by_end ON jobs (ended);
CREATE TABLE files ( job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE, path TEXT NOT NULL, size INTEGER NOT NULL, PRIMARY KEY (job, path) ) STRICT, WITHOUT ROWID;
CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN UPDATE tenants SET stored = stored + new.stored WHERE id = new.tenant; END;
CREATE TRIGGER job_resized AFTER UPDATE OF stored ON jobs BEGIN UPDATE tenants SET stored = stored + new.stored - old.stored WHERE id = new.tenant; END;
CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN UPDATE tenants SET stored = stored - old.stored WHERE id = old.tenant; END;
INSERT INTO tenants VALUES (1, 'ada', x'e8436b9dd0ca52996986d47c3d6ceebf9a8f265a56f7257bd61d09ce8d995ba5', '{"ranks":8}', 0);
INSERT INTO jobs VALUES (1, '01', 1, 'old.wasm', 2, 'failed', 1000, 2000, 3000, 900, 4096, 110, 'cpu', 1, 20000, 'the job was stopped, past the limit "cpu"', NULL, NULL);
INSERT INTO files VALUES ('01', 'result', 2);
INSERT INTO jobs VALUES (2, '02', 1, 'sum.wasm', 3, 'queued', 4000, NULL, NULL, 0, 0, NULL, NULL, 0, 90000, NULL, NULL,
    '{"spec":{"ranks":3,"args":[],"env":{},"timeout":null,"max_memory":null,"coll":null,"verbose":false,"check":false,"seed":null,"nodes":1,"job":null,"node":null,"live_input":false},"modules":["sum.wasm"]}');
PRAGMA user_version = 1;

-- The functions of SQLite's that the schema uses, as far as it uses them.
CREATE FUNCTION randomblob(size integer) RETURNS bytea LANGUAGE sql
RETURN substr(sha256(uuid_send(gen_random_uuid())), 1, size);

CREATE FUNCTION hex(data bytea) RETURNS text LANGUAGE sql IMMUTABLE
RETURN upper(encode(data, 'hex'));

CREATE FUNCTION julianday(now text) RETURNS double precision LANGUAGE sql
RETURN date_part('epoch', clock_timestamp()) / 86400 + 2440587.5

-- Tables for test_postgres_kills.py, and the transactions that change them. The amounts of each
-- table add up to 0 between transactions, and seldom within one.

-- A body is too large for its row, so an update that keeps it does not send it.
CREATE FUNCTION large_text() RETURNS text LANGUAGE sql AS $$ SELECT repeat(md5(random()::text), 100) $$;
CREATE SEQUENCE ids;

CREATE TABLE documents (id bigint PRIMARY KEY DEFAULT nextval('ids'), amount int NOT NULL, body text NOT NULL);
ALTER TABLE documents ALTER body SET STORAGE EXTERNAL;
INSERT INTO documents (amount, body) SELECT 0, large_text() FROM generate_series(1, 200);

-- It has no key, and its rows repeat.
CREATE TABLE ledger (amount int, rate float8, tags text[]);
ALTER TABLE ledger REPLICA IDENTITY FULL;

-- Its key repeats within a statement.
CREATE TABLE ranks (place int PRIMARY KEY DEFERRABLE, amount int, body text);
ALTER TABLE ranks REPLICA IDENTITY FULL, ALTER body SET STORAGE EXTERNAL;
INSERT INTO ranks SELECT n, 2 * n - 9, large_text() FROM generate_series(0, 9) n;

CREATE TABLE stock (site int, item int, amount int, PRIMARY KEY (site, item)) PARTITION BY LIST (site);
CREATE TABLE stock_0 PARTITION OF stock FOR VALUES IN (0);
CREATE TABLE stock_1 PARTITION OF stock FOR VALUES IN (1);
INSERT INTO stock SELECT n % 2, n, 0 FROM generate_series(0, 99) n;

CREATE PROCEDURE churn_documents(n int) LANGUAGE plpgsql AS $$
DECLARE
    a bigint;
    b bigint;
    held int;
BEGIN
    LOCK documents IN SHARE ROW EXCLUSIVE MODE;
    SELECT id INTO a FROM documents ORDER BY random() LIMIT 1;
    SELECT id INTO b FROM documents WHERE id <> a ORDER BY random() LIMIT 1;
    UPDATE documents SET amount = amount + n WHERE id = a;
    CASE n % 5
    WHEN 0 THEN
        UPDATE documents SET body = large_text() WHERE id = a;
    WHEN 1 THEN
        UPDATE documents SET id = nextval('ids') WHERE id = a;
    WHEN 2 THEN -- The two swap their keys.
        UPDATE documents SET id = -1 WHERE id = a;
        UPDATE documents SET id = a WHERE id = b;
        UPDATE documents SET id = b WHERE id = -1;
    WHEN 3 THEN -- A key is used again.
        DELETE FROM documents WHERE id = a RETURNING amount INTO held;
        INSERT INTO documents (id, amount, body) VALUES (a, held, large_text());
    ELSE
        NULL;
    END CASE;
    UPDATE documents SET amount = amount - n WHERE id = b;
END $$;

CREATE PROCEDURE churn_ledger(n int) LANGUAGE plpgsql AS $$
DECLARE
    held int;
BEGIN
    LOCK ledger IN SHARE ROW EXCLUSIVE MODE;
    INSERT INTO ledger (amount, rate, tags)
    SELECT 1 + i % 2, (ARRAY['NaN', '0', '-0', NULL]::float8[])[1 + (n + i) % 4], ARRAY['a', nullif(n % 2, 0)::text]
    FROM generate_series(1, CASE WHEN n % 200 = 1 THEN 10000 ELSE 3 END) i;
    IF n % 50 = 0 THEN
        TRUNCATE ledger;
        INSERT INTO ledger (amount) VALUES (1), (1);
    END IF;
    DELETE FROM ledger WHERE ctid = (SELECT ctid FROM ledger ORDER BY random() LIMIT 1);
    SELECT sum(amount) INTO held FROM ledger;
    UPDATE ledger SET amount = amount - held WHERE ctid = (SELECT ctid FROM ledger ORDER BY random() LIMIT 1);
END $$;

CREATE PROCEDURE churn_ranks(n int) LANGUAGE plpgsql AS $$
BEGIN
    LOCK ranks IN SHARE ROW EXCLUSIVE MODE;
    UPDATE ranks SET place = (place + n) % 10, amount = -amount;
END $$;

CREATE PROCEDURE churn_stock(n int) LANGUAGE plpgsql AS $$
BEGIN
    LOCK stock IN SHARE ROW EXCLUSIVE MODE;
    UPDATE stock SET site = 1 - site, amount = amount + n WHERE item = n % 100;
    UPDATE stock SET amount = amount - n WHERE item = n / 100 % 100;
END $$;

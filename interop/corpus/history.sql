CREATE TABLE t (id int, v string, s struct<a: int>) USING delta TBLPROPERTIES (${properties}, 'delta.enableChangeDataFeed' = 'true');
INSERT INTO t VALUES (1, 'a', struct(1)), (2, 'b', NULL), (3, NULL, struct(NULL)), (3, NULL, struct(NULL)), (4, 'd', struct(4));
UPDATE t SET v = 'three' WHERE id = 3;
DELETE FROM t WHERE id = 1;
MERGE INTO t USING (VALUES (2, 'B'), (4, NULL), (5, 'E') AS v(id, v)) s ON t.id = s.id
  WHEN MATCHED AND s.v IS NULL THEN DELETE WHEN MATCHED THEN UPDATE SET v = s.v WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.id, s.v);
INSERT INTO t REPLACE WHERE id >= 5 VALUES (6, 'f', struct(6));
SELECT id, v, s, _change_type, _commit_version FROM table_changes('t', 0);
SELECT id, v, _change_type FROM table_changes('t', 2, 2);
SELECT _change_type, count(*) AS n FROM table_changes('t', 3, 4) GROUP BY _change_type;
SELECT id FROM table_changes('t', 4, 2);
SELECT * FROM t VERSION AS OF 1;
SELECT * FROM t VERSION AS OF 99;
SELECT * FROM t TIMESTAMP AS OF '2000-01-01';
SELECT old.id, old.v, t.v AS now FROM t VERSION AS OF 1 AS old LEFT JOIN t ON old.id = t.id;
INSERT OVERWRITE t VALUES (7, 'g', NULL);
SELECT id, _change_type FROM table_changes('t', 6);
RESTORE TABLE t TO VERSION AS OF 3;
SELECT id, v, _change_type FROM table_changes('t', 7);
ALTER TABLE t ADD COLUMN extra int;
UPDATE t SET extra = id WHERE id > 2;
RESTORE t VERSION AS OF 1;
RESTORE t VERSION AS OF 99;
RESTORE t TIMESTAMP AS OF '2000-01-01';
INSERT INTO t SELECT * FROM t VERSION AS OF 6;
-- columns: version, operation
DESCRIBE HISTORY t;
-- columns: version
DESCRIBE HISTORY t LIMIT 2;
CREATE TABLE quiet USING delta AS SELECT 1 AS id;
SELECT id FROM table_changes('quiet', 0);

CREATE TABLE t (id int, v string, n bigint) USING delta TBLPROPERTIES (${properties});
INSERT INTO t VALUES (1, 'a', 10), (2, 'b', 20), (3, NULL, 30), (NULL, 'null key', 40), (5, 'e', NULL), (5, 'e', NULL);
CREATE TABLE s USING delta AS SELECT * FROM VALUES (1, 'A', 1L), (3, 'C', NULL), (NULL, 'NULL KEY', 4L), (7, 'G', 7L) AS s(id, v, n);
MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
MERGE INTO t USING s ON t.id <=> s.id WHEN MATCHED THEN UPDATE SET n = coalesce(t.n, 0) + s.n WHEN NOT MATCHED THEN INSERT *;
MERGE INTO t USING (SELECT 5 AS id, 'both' AS v) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET t.v = s.v;
MERGE INTO t USING (VALUES (8, 'h'), (8, 'h'), (1, 'x'), (1, 'y') AS v(id, v)) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.id, s.v);
MERGE INTO t USING (VALUES (1, 'x'), (1, 'y') AS v(id, v)) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET v = s.v;
MERGE INTO t USING (VALUES (1, 'x'), (1, 'y') AS v(id, v)) s ON t.id = s.id WHEN MATCHED AND s.v = 'x' THEN UPDATE SET v = s.v;
MERGE INTO t USING (VALUES (8), (8) AS v(id)) s ON t.id = s.id WHEN MATCHED THEN DELETE;
MERGE INTO t USING (VALUES (1, 'del'), (2, 'up'), (3, NULL), (9, 'new'), (10, 'skip') AS v(id, op)) s ON t.id = s.id
  WHEN MATCHED AND op = 'del' THEN DELETE
  WHEN MATCHED AND op = 'up' THEN UPDATE SET v = upper(t.v), n = -t.n
  WHEN MATCHED THEN UPDATE SET v = 'otherwise'
  WHEN NOT MATCHED AND op <> 'skip' THEN INSERT (id, v, n) VALUES (s.id, op, s.id * 10);
MERGE INTO t USING (VALUES (11, 1), (12, NULL), (13, -1) AS v(id, k)) s ON t.id = s.id
  WHEN NOT MATCHED AND k > 0 THEN INSERT (id, v) VALUES (id, 'positive')
  WHEN NOT MATCHED BY TARGET AND k < 0 THEN INSERT (v, id) VALUES ('negative', id)
  WHEN NOT MATCHED THEN INSERT (id) VALUES (id);
MERGE INTO t USING s ON t.id = s.id WHEN NOT MATCHED BY SOURCE AND t.n IS NULL THEN UPDATE SET n = 0;
MERGE INTO t USING s ON t.id = s.id
  WHEN MATCHED AND s.n IS NOT NULL THEN UPDATE SET *
  WHEN NOT MATCHED AND s.id IS NOT NULL THEN INSERT *
  WHEN NOT MATCHED BY SOURCE AND t.id > 11 THEN DELETE
  WHEN NOT MATCHED BY SOURCE THEN UPDATE SET v = concat(v, '?');
MERGE INTO t USING (VALUES (2), (9) AS v(id)) s ON t.id >= 5 AND t.id = s.id WHEN MATCHED THEN UPDATE SET n = 99 WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.id, 'beside the old');
MERGE INTO t USING (VALUES (1, 3), (9, 20) AS v(low, high)) s ON t.id BETWEEN low AND high WHEN MATCHED THEN UPDATE SET n = high;
MERGE INTO t USING (VALUES (7, 'otherwise') AS v(id, v)) s ON t.id = s.id OR t.v = s.v WHEN MATCHED THEN UPDATE SET n = 77;
MERGE INTO t USING (VALUES (10), (NULL) AS v(id)) s ON t.id + 1 = s.id WHEN MATCHED THEN UPDATE SET id = s.id;
MERGE INTO t USING (VALUES (7L, 1.9), (4294967303L, 2.9) AS v(id, n)) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = s.n;
MERGE INTO t USING (VALUES ('7', '123') AS v(id, n)) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = s.n;
MERGE INTO t USING (VALUES (7, 'abc') AS v(id, n)) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = s.n;
MERGE INTO t AS a USING (SELECT id, count(*) AS copies FROM t GROUP BY id) AS b ON a.id <=> b.id WHEN MATCHED AND copies > 1 THEN UPDATE SET n = copies;
MERGE INTO t USING (SELECT * FROM s WHERE id > 100) s ON t.id = s.id WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *;
MERGE INTO t USING (SELECT 20 AS ID, 5 AS N, 'extra' AS more, 'order' AS V) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
MERGE INTO t USING (SELECT 21 AS id) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *;
MERGE INTO t USING s ON id = s.id WHEN MATCHED THEN DELETE;
MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN DELETE WHEN MATCHED AND s.n > 0 THEN UPDATE SET *;
CREATE OR REPLACE TEMP VIEW updates AS SELECT id + 19 AS id, lower(v) AS v, n FROM s;
MERGE INTO t USING updates s ON s.id = t.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
MERGE INTO t USING parquet.`${folder}/people.parquet` p ON t.id = p.id WHEN MATCHED THEN UPDATE SET v = name WHEN NOT MATCHED THEN INSERT (id, v) VALUES (p.id, name);
MERGE INTO t USING (SELECT 1 AS id) s ON false WHEN NOT MATCHED THEN INSERT (id) VALUES (100);
MERGE INTO t USING (SELECT * FROM s WHERE false) s ON t.id = s.id WHEN NOT MATCHED BY SOURCE THEN DELETE;
MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *;

CREATE TABLE t (id int, region string, day date, n int) USING delta PARTITIONED BY (day, region) TBLPROPERTIES (${properties});
INSERT INTO t VALUES (1, 'a b', '2024-01-01', 1), (2, 'a b', '2024-01-01', 2), (3, 'x/y%20:é', '2024-01-01', 3), (4, NULL, '2024-01-02', 4), (5, '', NULL, 5), (6, 'R&D', '2024-01-02', 6), (7, 'R&D', '2024-01-02', NULL);
SELECT id FROM t WHERE region IS NULL;
UPDATE t SET n = n + 1 WHERE region = 'a b';
UPDATE t SET region = 'moved', day = day + 1 WHERE id = 2;
MERGE INTO t USING (VALUES (1, 'a b', DATE '2024-01-01', 10), (8, 'a b', DATE '2024-01-01', 80) AS v(id, region, day, n)) s
  ON t.id = s.id AND t.region = s.region AND t.day = s.day WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
MERGE INTO t USING (VALUES (6, 'new') AS v(id, region)) s ON t.id = s.id AND t.day = '2024-01-02'
  WHEN MATCHED THEN UPDATE SET region = s.region WHEN NOT MATCHED BY SOURCE AND t.day IS NULL THEN UPDATE SET n = -1;
DELETE FROM t WHERE region = 'x/y%20:é';
DELETE FROM t WHERE day = '2024-01-01' AND n = 80;
DELETE FROM t WHERE region != 'R&D' AND day > '2024-01-01';
INSERT INTO t REPLACE WHERE day = '2024-01-01' VALUES (9, 'r', DATE '2024-01-01', 9), (9, 'r', DATE '2024-01-01', 9);
INSERT INTO t REPLACE WHERE id >= 7 VALUES (10, 'R&D', DATE '2024-01-02', 10);
INSERT INTO t REPLACE WHERE id = 10 VALUES (11, 'outside', DATE '2024-01-02', 11);
INSERT INTO t PARTITION (day = '2024-02-01', region = 'p') VALUES (12, 12), (13, NULL);
INSERT OVERWRITE t PARTITION (day = '2024-02-01', region = 'p') VALUES (14, 14);
SELECT day, count(*) AS n FROM t GROUP BY day;
INSERT OVERWRITE t VALUES (15, 'last', DATE '2024-03-01', 15);
CREATE TABLE typed USING delta PARTITIONED BY (at, price, ok) TBLPROPERTIES (${properties}) AS
  SELECT * FROM VALUES (1, TIMESTAMP '1969-12-31 23:59:59.999999', 1.50, true), (2, TIMESTAMP '2024-01-01 00:00:00', -0.05, NULL), (3, TIMESTAMP '2024-01-01 00:00:00', -0.05, NULL) AS v(id, at, price, ok);
UPDATE typed SET id = -id WHERE at < '1970-01-01' AND price = 1.5;
DELETE FROM typed WHERE ok IS NULL AND id = 2;

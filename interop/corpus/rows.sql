CREATE TABLE t (id int, name string, price decimal(8, 2), ratio double, day date, at timestamp, ok boolean) USING delta TBLPROPERTIES (${properties});
INSERT INTO t VALUES
  (1, 'apple', 1.25, 0.5, DATE '2024-01-31', TIMESTAMP '2024-01-31 10:00:00.000500', true),
  (2, 'Äpfel', -3, double('NaN'), DATE '1969-12-31', TIMESTAMP '1969-12-31 23:59:59.999999', false),
  (2, '', 999999.99, -0.0D, DATE '9999-12-31', TIMESTAMP '9999-12-31 23:59:59', NULL),
  (NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO t (name, id) VALUES ('pear', 4), ('pear', 4), ('it\'s', 5);
INSERT INTO t BY NAME SELECT 1.005 AS price, 6L AS ID, DATE '2024-03-01' AS day;
INSERT INTO t SELECT id + 10, upper(name), price, ratio * 2, day, at, NOT ok FROM t WHERE id < 5;
INSERT INTO t (id, day, at) VALUES ('20', '2024-05-06', '2024-05-06 07:08:09');
INSERT INTO t (id) VALUES (3000000000);
INSERT INTO t (id, price) VALUES (1, 1000000);
INSERT INTO t (id, name) VALUES (1);
INSERT INTO t (id, nowhere) VALUES (1, 1);
UPDATE t SET price = price / 3 WHERE id = 1;
UPDATE t SET ok = true WHERE ratio > 100;
UPDATE t SET name = 'zero' WHERE ratio * 1 = 0;
UPDATE t SET name = 'nobody' WHERE id = NULL;
UPDATE t SET id = 0 WHERE id <=> NULL;
UPDATE t AS x SET x.id = length(name), name = CAST(x.id AS string) WHERE x.name LIKE '%ea%';
UPDATE t SET day = day + 1, at = at + INTERVAL 1 MONTH WHERE at > '2024-01-31 10:00:00.000100' AND year(day) < 9999;
UPDATE t SET ratio = CASE WHEN id = 0 THEN NULL ELSE 10 / id END;
UPDATE t SET ratio = 10 / id;
UPDATE t SET id = id * 1000000000;
UPDATE t SET price = 2.345D, name = 7 WHERE id IN (5, 6, NULL);
UPDATE t SET id = 1, id = 2;
DELETE FROM t WHERE id NOT IN (1, 2, NULL);
DELETE FROM t WHERE NOT ok;
DELETE FROM t WHERE id = 4;
DELETE FROM t WHERE id = 5;
DELETE FROM t x WHERE x.day BETWEEN '2024-03-01' AND '2024-12-31' AND price IS NULL;
DELETE FROM t WHERE nowhere = 1;
SELECT count(*) AS n, count(name) AS names, min(id) AS low, max(id) AS high, sum(price) AS total FROM t;
INSERT OVERWRITE t SELECT * FROM t WHERE id > 1;
INSERT OVERWRITE t BY NAME SELECT 'only' AS name, 1 AS id;
DELETE FROM t;
INSERT INTO t (id) VALUES (1), (NULL);
TRUNCATE TABLE t;

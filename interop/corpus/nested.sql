CREATE TABLE t (id int, who struct<name: string, home: struct<city: string, zip: int>>, tags array<string>, scores map<string, int>) USING delta TBLPROPERTIES (${properties});
INSERT INTO t VALUES
  (1, named_struct('name', 'Ann', 'home', named_struct('city', 'Oslo', 'zip', 1)), array('a', NULL), map('x', 1)),
  (2, named_struct('name', NULL, 'home', NULL), array(), map()),
  (3, NULL, NULL, NULL),
  (4, named_struct('name', 'Di', 'home', named_struct('city', NULL, 'zip', 4)), array('b', 'b'), map('x', NULL, 'y', 2));
INSERT INTO t SELECT 5, struct('Ed', struct('Rome', 5L)), array('c'), map('z', 3);
SELECT id, who.home.city, size(tags) AS tags, scores['x'] AS x FROM t WHERE who.home.zip > 1 OR who IS NULL;
UPDATE t SET who.home.city = 'Bern' WHERE id = 1;
UPDATE t SET who.name = upper(who.name), who.home.zip = who.home.zip + 1 WHERE who.home IS NOT NULL;
UPDATE t SET who.home.zip = 0 WHERE id = 2;
UPDATE t SET who = named_struct('home', named_struct('zip', 9, 'city', 'Graz'), 'name', 'by name') WHERE id = 4;
UPDATE t SET tags = concat(tags, array('new')), scores = map('n', size(tags)) WHERE id < 4;
UPDATE t SET who = NULL, who.name = 'conflict';
DELETE FROM t WHERE array_contains(tags, 'c');
MERGE INTO t USING (SELECT array('b', 'b') AS tags) s ON t.tags = s.tags WHEN MATCHED THEN UPDATE SET t.who.name = 'array key';
MERGE INTO t USING (SELECT named_struct('city', 'Bern', 'zip', 2) AS home) s ON t.who.home = s.home WHEN MATCHED THEN UPDATE SET scores = NULL;
MERGE WITH SCHEMA EVOLUTION INTO t USING (VALUES (1, 1.5, true), (6, 2.5, false) AS v(id, weight, unused)) s ON t.id = s.id
  WHEN MATCHED THEN UPDATE SET weight = s.weight WHEN NOT MATCHED THEN INSERT (id, weight) VALUES (s.id, s.weight);
MERGE WITH SCHEMA EVOLUTION INTO t USING (VALUES (4, DATE '2024-02-29'), (7, NULL) AS v(id, born)) s ON t.id = s.id
  WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
MERGE WITH SCHEMA EVOLUTION INTO t USING (
  SELECT 8 AS id, named_struct('age', 8, 'name', 'Hal', 'home', named_struct('city', 'Lund', 'zip', 8, 'land', 'SE')) AS who UNION ALL SELECT 9, NULL) s
  ON t.id = s.id WHEN NOT MATCHED THEN INSERT *;
UPDATE t SET weight = 0 WHERE who.age IS NULL AND id < 4;
SELECT id, who.age, who.home.land, who IS NULL AS nobody FROM t;
MERGE INTO t USING (SELECT 1 AS id, 1 AS nowhere) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET nowhere = s.nowhere;
CREATE TABLE orders (id int, lines array<struct<sku: string, qty: int>>, stock map<string, struct<n: int>>) USING delta TBLPROPERTIES (${properties});
INSERT INTO orders VALUES (1, array(named_struct('sku', 'a', 'qty', 1), NULL), map('a', named_struct('n', 1))), (2, NULL, map('b', NULL));
MERGE WITH SCHEMA EVOLUTION INTO orders o USING (
  SELECT 3 AS id, array(named_struct('qty', 3, 'price', 1.25, 'sku', 'c')) AS lines, map('c', named_struct('n', 3, 'shelf', 'top')) AS stock) s
  ON o.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
SELECT id, lines.price, stock['a'].n AS n FROM orders;
DELETE FROM orders WHERE lines[0].sku = 'a';
ALTER TABLE orders ADD COLUMNS (lines.element.note string);

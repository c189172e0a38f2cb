CREATE TABLE t (id int, v string) USING delta TBLPROPERTIES (${properties});
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (2, 'b'), (3, NULL), (4, 'd'), (NULL, 'e');
CREATE TABLE s USING delta AS SELECT * FROM VALUES (2L), (2L), (NULL), (9L) AS s(id);
-- in Spark: UPDATE t SET v = 'hit' WHERE id IN (2, 2, NULL, 9)
UPDATE t SET v = 'hit' WHERE id IN (SELECT id FROM s);
-- in Spark: DELETE FROM t WHERE id NOT IN (2, 2, NULL, 9)
DELETE FROM t WHERE id NOT IN (SELECT id FROM s);
-- in Spark: DELETE FROM t WHERE id NOT IN (2, 2, 9) AND v < 'b'
DELETE FROM t WHERE id NOT IN (SELECT id FROM s WHERE id IS NOT NULL) AND v < 'b';
-- in Spark: UPDATE t SET v = concat(v, '!')
UPDATE t SET v = concat(v, '!') WHERE id NOT IN (SELECT id FROM s WHERE false);
-- in Spark: DELETE FROM t WHERE id IN (4) OR v IS NULL
DELETE FROM t WHERE id IN (SELECT max(id) FROM t) OR v IS NULL;

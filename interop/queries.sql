-- Queries on the tables of test_duckdb.py. One that ends in ORDER BY must have
-- only one right order, since the order is compared too.

-- Projections and filters
SELECT * FROM customers;
SELECT * FROM orders;
SELECT * EXCEPT (address, tags) FROM customers;
SELECT id, address.* FROM customers;
SELECT id, address.city FROM customers WHERE address.zip = 200;
SELECT id FROM customers WHERE address IS NULL;
SELECT id FROM customers WHERE address IS NOT NULL AND address.city IS NULL;
SELECT id FROM customers WHERE vip;
SELECT id FROM customers WHERE NOT vip OR region = 'east';
SELECT id, vip AND region = 'east', vip OR region = 'east', vip IS NOT TRUE FROM customers;
SELECT id FROM orders WHERE status = 'paid' AND total > 300;
SELECT id FROM orders WHERE status IS NULL;
SELECT id FROM orders WHERE status <> 'new' OR weight < 0;
SELECT id FROM orders WHERE NOT (status = 'new' AND id > 100);
SELECT id FROM orders WHERE id BETWEEN 290 AND 310;
SELECT id FROM orders WHERE total NOT BETWEEN 0 AND 600.5;
SELECT id FROM orders WHERE customer IN (10, 20, NULL);
SELECT id FROM orders WHERE customer NOT IN (10, 20);
SELECT id FROM orders WHERE customer NOT IN (10, 20, NULL);
SELECT id FROM orders WHERE customer <=> NULL;
SELECT id FROM orders WHERE status IS DISTINCT FROM 'sent';
SELECT * FROM items WHERE order_id = 77 OR order_id IN (500, 99999);
SELECT id FROM orders WHERE day >= DATE '2024-02-28' AND day < DATE '2024-03-02';
SELECT id FROM orders WHERE day = '2024-02-29';
SELECT id FROM orders WHERE seen > TIMESTAMP '2024-03-01 00:00:00';
SELECT id FROM orders WHERE day <= DATE '2024-03-01' - INTERVAL 60 DAY;
SELECT id FROM customers WHERE name LIKE 'A%' OR name LIKE '_o';
SELECT id FROM customers WHERE name NOT LIKE '%n%';
SELECT id FROM customers WHERE name ILIKE 'ANN';
SELECT id FROM customers WHERE name LIKE '%!%' ESCAPE '!';
SELECT id FROM customers WHERE name > 'Z';
SELECT * FROM items WHERE quantity <> 0 AND product / quantity > 10;

-- Expressions
SELECT 1 + 2 * 3, 7 / 2, 7 % 4, -7 % 4, 'a' || 'b';
SELECT id, total * 2, total + id, total - 0.005, -total FROM orders;
SELECT id, weight * total, weight / 3, abs(weight), floor(weight), ceil(weight) FROM orders;
SELECT id, round(total, 1), round(total), sqrt(id), power(weight, 2), sign(total) FROM orders;
SELECT id, CASE WHEN total < 0 THEN 'refund' WHEN total < 300 THEN 'small' END FROM orders;
SELECT id, CASE status WHEN 'new' THEN 1 WHEN 'paid' THEN 2 ELSE 0 END FROM orders;
SELECT order_id, CASE WHEN quantity = 0 THEN NULL ELSE product / quantity END FROM items;
SELECT id, coalesce(customer, id), nullif(status, 'new'), ifnull(weight, -9), greatest(id, customer) FROM orders;
SELECT id, CAST(id AS STRING), CAST(total AS STRING), CAST(day AS STRING), CAST(total AS DOUBLE) FROM orders;
SELECT id, CAST(seen AS DATE), CAST(weight AS DECIMAL(6, 2)), TRY_CAST(status AS INT) FROM orders;
SELECT id, upper(name), lower(name), length(name), trim(name), reverse(name) FROM customers;
SELECT id, substring(name, 2, 2), left(name, 1), replace(name, 'n', 'N'), instr(name, 'n') FROM customers;
SELECT id, name || '/' || region, concat_ws('-', name, region), lpad(region, 6, '*') FROM customers;
SELECT id, year(day), month(day), day(day), quarter(day), last_day(day), hour(seen), minute(seen) FROM orders;

-- Ordering and limits
SELECT id FROM orders ORDER BY id DESC;
SELECT name, id FROM customers ORDER BY name, id;
SELECT name, id FROM customers ORDER BY name DESC, id;
SELECT id FROM orders ORDER BY total NULLS LAST, weight DESC NULLS FIRST, id;
SELECT id, total FROM orders ORDER BY 2 DESC, 1 LIMIT 10;
SELECT id FROM orders ORDER BY day, id LIMIT 7 OFFSET 100;
SELECT id FROM orders ORDER BY id LIMIT 5 OFFSET 5000;
SELECT id FROM orders ORDER BY id LIMIT 0;
SELECT -id AS id FROM orders ORDER BY id LIMIT 3;
SELECT id, total * weight AS cost FROM orders ORDER BY cost DESC, id LIMIT 20;
SELECT id FROM customers ORDER BY address.zip DESC, vip, length(name), id;
SELECT status, customer FROM orders ORDER BY ALL;
SELECT count(*) FROM (SELECT * FROM items LIMIT 1000) t;
SELECT * FROM (SELECT id, status FROM orders ORDER BY id LIMIT 50) t WHERE status = 'new';

-- Aggregates
SELECT count(*) FROM orders;
SELECT count(*) FROM orders WHERE status = 'sent';
SELECT count(*), count(1), count(customer), count(DISTINCT customer), count(NULL) FROM orders;
SELECT sum(total), avg(total), min(total), max(total) FROM orders;
SELECT sum(weight), avg(weight), min(weight), max(weight), sum(id), avg(id) FROM orders;
SELECT min(day), max(day), min(seen), max(seen), min(status), max(status) FROM orders;
SELECT min(name), max(name), min(vip), max(vip) FROM customers;
SELECT count(*), sum(total), avg(weight), min(status), count(DISTINCT day) FROM orders WHERE id < 0;
SELECT status, count(*) FROM orders WHERE id < 0 GROUP BY status;
SELECT status, count(*), sum(total) FROM orders GROUP BY status;
SELECT customer, status, avg(total), max(day) FROM orders GROUP BY customer, status;
SELECT year(day) AS y, month(day) AS m, count(*) FROM orders GROUP BY y, m;
SELECT customer % 7, sum(weight) FROM orders GROUP BY 1;
SELECT (customer % 7) * 2 + count(*) FROM orders GROUP BY customer % 7;
SELECT region, vip, count(*), min(name) FROM customers GROUP BY ALL;
SELECT address.city, count(*) FROM customers GROUP BY address.city;
SELECT address, count(*) FROM customers GROUP BY address;
SELECT tags, count(*) FROM customers GROUP BY tags;
SELECT weight, total, count(*) FROM orders GROUP BY weight, total;
SELECT order_id, sum(quantity), min(discount), count(DISTINCT product) FROM items GROUP BY order_id;
SELECT status, count(DISTINCT customer), count(DISTINCT day), sum(DISTINCT total), avg(weight) FROM orders GROUP BY 1;
SELECT customer FROM orders GROUP BY customer HAVING count(*) > 14;
SELECT customer, sum(total) AS spent FROM orders GROUP BY customer HAVING spent > 4000 AND customer < 50;
SELECT count(*) FROM orders HAVING max(total) > 10000;
SELECT customer FROM orders GROUP BY customer ORDER BY sum(total) DESC, customer LIMIT 5;
SELECT status, sum(CASE WHEN total < 0 THEN 1 ELSE 0 END) / count(*) FROM orders GROUP BY status;
SELECT n, count(*) FROM (SELECT customer, count(*) AS n FROM orders GROUP BY customer) t GROUP BY n;
SELECT DISTINCT status FROM orders;
SELECT DISTINCT * FROM items;
SELECT DISTINCT region, vip FROM customers ORDER BY vip DESC, region;

-- Joins
SELECT o.id, c.name FROM orders o JOIN customers c ON o.customer = c.id;
SELECT o.id, c.* FROM orders o LEFT JOIN customers c ON o.customer = c.id;
SELECT o.id, c.id FROM orders o RIGHT JOIN customers c ON o.customer = c.id;
SELECT o.id, c.id FROM orders o FULL JOIN customers c ON o.customer = c.id;
SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON o.customer = c.id AND o.total > 600;
SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON o.customer = c.id AND c.vip;
SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON o.customer = c.id WHERE o.total > 600;
SELECT c.id FROM customers c LEFT JOIN orders o ON o.customer = c.id WHERE o.id IS NULL;
SELECT c.id, o.id FROM customers c FULL JOIN orders o ON o.customer = c.id AND o.id < c.id * 9 WHERE c.vip OR o.id < 9;
SELECT c.id FROM customers c SEMI JOIN orders o ON o.customer = c.id;
SELECT c.id FROM customers c ANTI JOIN orders o ON o.customer = c.id AND o.total > 550;
SELECT o.id FROM orders o ANTI JOIN customers c ON o.customer = c.id;
SELECT o.id FROM orders o SEMI JOIN items i ON i.order_id = o.id AND i.quantity > o.weight;
SELECT product, quantity, price FROM items JOIN products USING (product);
SELECT product, items.product, products.product, order_id FROM items FULL JOIN products USING (product);
SELECT product, category FROM products RIGHT JOIN items USING (product) WHERE order_id < 20;
SELECT a.id, b.id FROM customers a JOIN customers b ON a.region <=> b.region AND a.id < b.id;
SELECT a.id, b.id FROM customers a JOIN customers b ON a.name = b.name AND a.address.zip = b.address.zip;
SELECT a.id, b.id FROM orders a JOIN orders b ON a.id = b.id + 1 WHERE a.day = b.day;
SELECT o.id, p.product FROM orders o JOIN products p ON o.weight = p.product;
SELECT o.id, c.id FROM orders o JOIN customers c ON o.id = c.id OR o.customer = c.id + 60;
SELECT p.product, count(o.id) FROM products p LEFT JOIN orders o ON o.total BETWEEN 0 AND p.price GROUP BY p.product;
SELECT c.id, p.product FROM customers c CROSS JOIN products p;
SELECT count(*) FROM orders, products WHERE total > price;
SELECT c.id, count(*) FROM customers c, items i, orders o WHERE c.id = o.customer AND o.id = i.order_id GROUP BY c.id;
SELECT region, category, sum(price * quantity * (1 - discount)) AS revenue
FROM items JOIN products USING (product) JOIN orders o ON o.id = order_id LEFT JOIN customers c ON c.id = customer
WHERE day >= DATE '2024-01-01' GROUP BY region, category ORDER BY revenue DESC, region, category LIMIT 10;
SELECT i.* FROM items i JOIN (SELECT id FROM orders WHERE id IN (5, 850)) o ON o.id = i.order_id;
SELECT o.id FROM orders o JOIN (VALUES ('paid')) AS v (status) ON v.status = o.status;

-- Subqueries, WITH, VALUES and unions
SELECT id FROM orders WHERE customer IN (SELECT id FROM customers WHERE vip);
SELECT id FROM orders WHERE customer NOT IN (SELECT id FROM customers);
SELECT id FROM customers WHERE id NOT IN (SELECT customer FROM orders);
SELECT id FROM customers WHERE id NOT IN (SELECT customer FROM orders WHERE customer IS NOT NULL);
SELECT id FROM orders WHERE customer NOT IN (SELECT id FROM customers WHERE id < 0);
SELECT id FROM orders WHERE status = 'new' OR id IN (SELECT order_id FROM items WHERE quantity = 8);
SELECT id, id IN (SELECT customer FROM orders), region IN (SELECT 'east') FROM customers;
SELECT id FROM orders WHERE total IN (SELECT max(total) FROM orders GROUP BY status);
SELECT id FROM customers WHERE id IN (SELECT customer FROM orders WHERE id IN (SELECT order_id FROM items WHERE product = 24));
SELECT customer FROM orders GROUP BY customer HAVING count(*) IN (SELECT product FROM products WHERE category = 'toys');
WITH spent AS (SELECT customer, sum(total) AS amount FROM orders GROUP BY customer)
SELECT name, amount FROM spent JOIN customers ON id = customer WHERE amount > 3500;
WITH a (n) AS (SELECT id FROM customers), b AS (SELECT n FROM a WHERE n < 5) SELECT * FROM a JOIN b ON a.n = b.n * 2;
SELECT * FROM (VALUES (1, 'a'), (2, NULL), (NULL, 'c')) AS t (n, s) WHERE n IS NOT NULL;
SELECT id FROM orders UNION ALL SELECT id FROM customers;
SELECT customer FROM orders UNION SELECT product FROM items;
SELECT total FROM orders UNION SELECT price FROM products UNION ALL SELECT NULL ORDER BY 1 DESC LIMIT 20;
SELECT id, status FROM orders UNION ALL BY NAME SELECT region AS status, id, vip FROM customers;
SELECT k, count(*) FROM (SELECT status AS k FROM orders UNION ALL SELECT region FROM customers) t WHERE k > 'n' GROUP BY k;
(SELECT id FROM orders ORDER BY id DESC LIMIT 2) UNION ALL (SELECT id FROM orders ORDER BY id LIMIT 2);

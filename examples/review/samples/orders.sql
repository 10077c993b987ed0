ALTER TABLE orders ADD COLUMN note text;
CREATE INDEX orders_by_day ON orders (placed_on);

DROP TABLE order_history;

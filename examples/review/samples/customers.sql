-- A later migration will DROP TABLE old_customers.
CREATE INDEX CONCURRENTLY customers_by_email ON customers (email);
GRANT SELECT ON customers TO reporting;

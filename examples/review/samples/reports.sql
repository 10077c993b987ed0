TRUNCATE daily_totals;

CREATE ROLE reporting;
GRANT ALL ON orders TO reporting;

CREATE TABLE account (id varchar PRIMARY KEY, balance numeric NOT NULL);
CREATE TABLE transfer (
    id varchar PRIMARY KEY, "from" text NOT NULL, "to" text NOT NULL, value numeric NOT NULL,
    block_number integer NOT NULL, timestamp integer NOT NULL, transaction_hash text NOT NULL
);
CREATE INDEX ON transfer ("from");
CREATE INDEX ON transfer ("to");

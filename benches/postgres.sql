-- A binding's transaction in PostgreSQL: look the key up, check the policy and the budget,
-- reserve, and store the authorization, its event and the key's answer. It leaves out what semel
-- also does: HTTP, the credential, parsing the request, signals, and the indexes for lists. Its
-- events are numbered for each budget, which spares it a lock on the organization.

CREATE TABLE budgets (
    id integer PRIMARY KEY, max_amount bigint, day_limit bigint, reserved bigint, spent bigint,
    sequence bigint
);
INSERT INTO budgets SELECT generate_series(1, 1000), 100000, 1000000000000000, 0, 0, 0;

CREATE TABLE authorizations (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, budget_id integer, status text,
    amount bigint, terms text, created_at timestamptz, expires_at timestamptz
);
CREATE TABLE events (
    budget_id integer, sequence bigint, type text, data text, PRIMARY KEY (budget_id, sequence)
);
CREATE TABLE keys (
    budget_id integer, key text, fingerprint bytea, answer text, PRIMARY KEY (budget_id, key)
);

CREATE FUNCTION authorize(budget integer, given_key text, wanted bigint, request text)
RETURNS text AS $$
DECLARE
    print bytea := sha256(request::bytea);
    stored keys;
    next_sequence bigint;
    made authorizations;
    reply text;
BEGIN
    SELECT * INTO stored FROM keys WHERE budget_id = budget AND key = given_key;
    IF FOUND THEN
        RETURN CASE WHEN stored.fingerprint = print THEN stored.answer END;
    END IF;
    UPDATE budgets SET reserved = reserved + wanted, sequence = sequence + 1
        WHERE id = budget AND wanted <= max_amount AND reserved + spent + wanted <= day_limit
        RETURNING sequence INTO STRICT next_sequence;
    INSERT INTO authorizations (budget_id, status, amount, terms, created_at, expires_at)
        VALUES (budget, 'active', wanted, request, now(), now() + interval '15 minutes')
        RETURNING * INTO made;
    reply := row_to_json(made);
    INSERT INTO events VALUES (budget, next_sequence, 'authorization.decided', reply);
    INSERT INTO keys VALUES (budget, given_key, print, reply);
    RETURN reply;
END
$$ LANGUAGE plpgsql;

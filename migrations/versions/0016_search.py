"""Indexes for the console's search.

Everything that a payment can be found by is in one index, as hashes. GIN keeps a key after its last row has gone,
so an erased e-mail address would otherwise stay there. No extension is needed.
"""

from alembic import op

revision = "0016"
down_revision = "0015"

# Latin, Greek, Cyrillic and Armenian. `lower` follows the locale, which may know only ASCII and can change.
_LETTERS = [chr(code) for code in (*range(0xC0, 0x587), *range(0x1E00, 0x1F00))]
_FOLDED = {each: small for each in _LETTERS if len(each.upper()) == 1 and (small := each.upper().lower()[0]) != each}


def upgrade() -> None:
    # A restore and autovacuum run an index's functions with no search path.
    here = op.get_bind().exec_driver_sql("SELECT quote_ident(current_schema())").scalar_one()
    op.execute(f"""
        CREATE FUNCTION search_fold(words text) RETURNS text IMMUTABLE RETURN CASE
            WHEN octet_length(words) = length(words) THEN lower(words COLLATE "C")
            ELSE translate(lower(words COLLATE "C"), '{"".join(_FOLDED)}', '{"".join(_FOLDED.values())}')
        END;

        -- PL/pgSQL keeps its plans, where a function in SQL would be planned again by every statement.
        CREATE FUNCTION search_parts(words text) RETURNS integer[] IMMUTABLE STRICT LANGUAGE plpgsql AS $$
        DECLARE
            folded text := {here}.search_fold(words);
            terms integer[];
        BEGIN
            FOR place IN 1..greatest(length(folded) - 2, 1) LOOP
                terms[place] := hashtext(substr(folded, place, 3));
            END LOOP;
            RETURN terms;
        END $$;

        CREATE FUNCTION search_terms(created_at timestamptz, in_part text, wholes text[], labels text[])
        RETURNS integer[] IMMUTABLE LANGUAGE plpgsql AS $$
        DECLARE
            second bigint := floor(date_part('epoch', created_at));
            terms integer[] := {here}.search_parts(in_part);
            word text;
            bits integer;
        BEGIN
            FOREACH word IN ARRAY array_remove(wholes, NULL) LOOP
                terms := terms || hashtext('whole=' || {here}.search_fold(word));
            END LOOP;
            FOREACH word IN ARRAY array_remove(labels, NULL) LOOP
                terms := terms || hashtext(word);
            END LOOP;
            IF second IS NOT NULL THEN
                FOREACH bits IN ARRAY ARRAY[13, 16, 19, 22] LOOP
                    terms := terms || hashtext('period=' || bits || '/' || (second >> bits));
                END LOOP;
            END IF;
            RETURN terms;
        END $$;

        CREATE FUNCTION payment_terms(
            created_at timestamptz, reference text, customer text, page_reference text, method jsonb, personal jsonb,
            merchant_id text, provider_id text, state text, currency text,
            exponent smallint, amount bigint, amount_captured bigint, amount_disputed bigint
        ) RETURNS integer[] IMMUTABLE LANGUAGE plpgsql AS $$
        BEGIN
            RETURN {here}.search_terms(
                created_at,
                reference,
                ARRAY[
                    customer, page_reference, method ->> 'last4', personal ->> 'receipt_email',
                    personal -> 'shopper' ->> 'email', personal -> 'contact' ->> 'email'
                ],
                ARRAY[
                    merchant_id, provider_id, 'state=' || state, 'currency=' || currency,
                    CASE WHEN amount_disputed > 0 THEN 'state=disputed' END,
                    'amount=' || trim_scale(CAST(amount || 'e-' || exponent AS numeric)),
                    'amount=' || trim_scale(CAST(nullif(amount_captured, amount) || 'e-' || exponent AS numeric))
                ]
            );
        END $$;

        CREATE FUNCTION customer_terms(
            created_at timestamptz, name text, reference text, email text, provider_customers jsonb, merchant_id text
        ) RETURNS integer[] IMMUTABLE LANGUAGE plpgsql AS $$
        BEGIN
            RETURN {here}.search_terms(
                created_at,
                name,
                ARRAY[reference, email] || ARRAY(SELECT value FROM jsonb_each_text(provider_customers)),
                ARRAY[merchant_id]
            );
        END $$;

        -- Every update adds a row to each index that covers it. This one waits for the provider's answer.
        -- The pending list is short, since every search reads it whole and a payment waits while it is merged.
        CREATE INDEX payments_by_terms ON payments USING gin (payment_terms(
            created_at, reference, customer, page_reference, method, personal, merchant_id, provider_id, state,
            currency, exponent, amount, amount_captured, amount_disputed
        )) WITH (gin_pending_list_limit = 128) WHERE state NOT IN ('created', 'submitted');
        CREATE INDEX customers_by_terms ON customers USING gin (
            customer_terms(created_at, name, reference, email, provider_customers, merchant_id)
        ) WITH (gin_pending_list_limit = 128);
        -- No plan depends on them, and ANALYZE would work out the terms of 30,000 rows each time.
        ALTER INDEX payments_by_terms ALTER 1 SET STATISTICS 0;
        ALTER INDEX customers_by_terms ALTER 1 SET STATISTICS 0;

        CREATE INDEX refunds_by_provider_reference ON refunds (provider_reference) WHERE provider_reference IS NOT NULL;
        CREATE INDEX disputes_by_provider_reference ON disputes (provider_reference);
        CREATE INDEX disputes_by_deadline ON disputes (coalesce(respond_by, 'infinity'), id)
            WHERE status IN ('inquiry', 'open');
    """)

"""Records that Debezium 3.0.8 wrote for a table of made-up rows in PostgreSQL 15.

Kafka Connect's JsonConverter made the JSON, and Apicurio's AvroData 2.3.1 the Avro. The statements were:

    CREATE TABLE topups (id bigint PRIMARY KEY, msisdn text NOT NULL, amount numeric(10, 2), loose numeric,
        status text, test boolean, day date, local_time timestamp, millis timestamp(3), instant timestamptz);
    ALTER TABLE topups REPLICA IDENTITY FULL;

    -- Row 1 was there before the snapshot. `loose` holds the amount too, and all four times are the same, at +03.
    --   id  msisdn        amount  status   time
    --   1   905550000001  10.50   OK       2024-01-31 23:30
    --   2   905550000001  1000    OK       2024-02-10 12:00
    --   3   905550000002  20      OK       2024-02-11 12:00
    --   4   905550000002  0.05    OK       2024-02-12 12:00
    --   5   905550000003  30      PENDING  2024-02-13 12:00
    UPDATE topups SET amount = 10, loose = 10 WHERE id = 2;  -- in the transaction that inserted it
    UPDATE topups SET status = 'REVERSED' WHERE id = 3;
    UPDATE topups SET status = 'OK' WHERE id = 5;
    UPDATE topups SET msisdn = '905550000004' WHERE id = 4;
    DELETE FROM topups WHERE id = 1;
"""

import gzip
import json
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "fixtures" / "debezium"

WITHOUT_SCHEMA = (FOLDER / "changes.jsonl").read_bytes().splitlines()
WITH_SCHEMA = gzip.decompress((FOLDER / "changes-with-schema.jsonl.gz").read_bytes()).splitlines()
FIRST_ROW_WITH_SCHEMA = (FOLDER / "row-with-schema.json").read_bytes()
AVRO_SCHEMA = json.loads((FOLDER / "changes.avsc").read_text())
AVRO = [bytes.fromhex(line) for line in (FOLDER / "changes-avro.hex").read_text().split()]

"""Runs the shipped SQL on one engine, in a folder of exports, and prints what its views hold."""

import json
import sys
from pathlib import Path

engine, folder = sys.argv[1], Path(sys.argv[2])
setup = (folder / f"{engine}.sql").read_text() + (folder / "report.sql").read_text()
sums = ", ".join(
    f"sum({name})" for name in ["input", "cache_write", "cache_read", "output", "responses", "priced_cost_usd"]
)
queries = [f"SELECT {sums} FROM spend", "SELECT trials, solved FROM results", "SELECT probe FROM dead_brakes"]
if engine == "duckdb":
    import duckdb  # type: ignore[import-not-found]

    duckdb.sql(setup)
    print(json.dumps([duckdb.sql(query).fetchall() for query in queries]))
else:
    from chdb.session import Session  # type: ignore[import-not-found]

    session = Session()
    session.query(setup + "SET output_format_json_quote_64bit_integers = 0;")
    print(json.dumps([json.loads(session.query(query, "JSONCompact").bytes())["data"] for query in queries]))

"""delta-rs as one more worker of internal/durability: a JSON reply per JSON request."""

import json
import sys
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import CommitProperties, DeltaTable, QueryBuilder, write_deltalake
from deltalake.exceptions import CommitFailedError


def perform(location: str, request: dict[str, Any]) -> dict[str, Any]:
    table = DeltaTable(location)
    if request["Op"] == "read":
        query = QueryBuilder().register("t", table).execute("SELECT value FROM t")
        values = pa.table(query.read_all())["value"]
        return {"Matched": len(values), "Sum": pc.sum(values).as_py()}

    key = request["Key"]
    rows = pa.table({"key": [key], "value": [request["Value"]], "part": [f"p{key % 2}"]})
    patient = CommitProperties(max_commit_retries=100)
    try:
        if request["Op"] == "append":
            write_deltalake(table, rows, mode="append", commit_properties=patient)
        else:
            merge = table.merge(rows, "t.key = s.key", "s", "t", commit_properties=patient)
            merge.when_matched_update_all().when_not_matched_insert_all().execute()
    except CommitFailedError:
        return {"Refused": True}
    return {}


def main() -> None:
    print("{}", flush=True)
    for line in sys.stdin:
        print(json.dumps(perform(sys.argv[1], json.loads(line))), flush=True)


if __name__ == "__main__":
    main()

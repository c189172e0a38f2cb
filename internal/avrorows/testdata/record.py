"""Prints all.hex: records of all.avsc, as fastavro encodes them."""

import datetime
import io
import json
import uuid
from decimal import Decimal
from pathlib import Path

import fastavro

schema = json.loads(Path(__file__).with_name("all.avsc").read_text())
first = {
    "nothing": None,
    "flag": True,
    "small": -(2**31),
    "large": 2**63 - 1,
    "single": 0.1,
    "twice": float("-inf"),
    "text": 'é"\n',
    "data": b"\x00\xff",
    "pair": b"ab",
    "mood": "GLAD",
    "moods": {"b": ["SAD", None], "a": []},
    "price": Decimal("-" + "9" * 36 + ".99"),
    "fee": Decimal("-12.8"),
    "huge": Decimal("-" + "1" * 45 + ".5"),
    "id": uuid.UUID(int=171),
    "day": datetime.date(1, 1, 1),
    "clock": datetime.time(0, 0, 1),
    "at": datetime.datetime(1969, 12, 31, 23, 59, 59, 999000, datetime.UTC),
    "wall": datetime.datetime(2024, 3, 10, 2, 30, 0, 1),
    "whole": 2**40,
    "either": {"x": b"cd"},
}
second = first | {"large": None, "text": None, "moods": {}, "price": Decimal("1.28"), "whole": -1, "either": "s"}
for record in (first, second):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema, record)
    print(body.getvalue().hex())

"""Free text is told from identifiers and categories, and is read alike in new rows."""

import json
import uuid

import numpy as np
import pandas as pd
import pytest

from harness.data.schema import Schema, kind_of
from harness.options import ReadOptions
from harness.read.formats.files import from_frame
from harness.read.infer.typed import apply_schema, infer_types

pytestmark = pytest.mark.pitfall(96)
ROWS = 300
ENGLISH = "rent lunch ticket refund urgent gift card school water bill thanks family"
FIRST = "Ann Bob Carla Dev Emil Fay Gus Hana Ivo Jo Kai Lena Max Nia Omar Pia Raj Sue Tom Uma"


def phrases(words, length, between=" "):
    rng = np.random.default_rng(0)
    return [between.join(rng.choice(words.split(), length)) for _ in range(ROWS)]


def typed(cells):
    return infer_types(from_frame(pd.DataFrame({"c": cells})), {"c": None}, ReadOptions())


@pytest.mark.parametrize(
    "cells",
    [
        phrases(ENGLISH, 5),
        [f"POS {text.upper()} #{n}" for n, text in enumerate(phrases(ENGLISH, 2))],
        [text if n % 3 else "payment" for n, text in enumerate(phrases(ENGLISH, 4, ", "))],
        phrases("оплата счёт возврат срочно подарок школа вода", 4),
        phrases("किराया भुगतान वापसी तुरंत उपहार स्कूल पानी", 4),
        phrases("房租 午餐 退款 紧急 礼物 学校 水费 谢谢", 5, ""),
        phrases("家賃 を ください 返金 カード です 至急", 6, ""),
        phrases("ค่าเช่า อาหาร คืนเงิน ด่วน ของขวัญ โรงเรียน", 6, ""),
    ],
)
def test_phrases_in_any_script_are_text(cells):
    assert kind_of(typed(cells).frame["c"]) == "text"


@pytest.mark.parametrize(
    "cells",
    [
        [str(uuid.uuid5(uuid.NAMESPACE_OID, str(n))) for n in range(ROWS)],
        [f"{name}@example.com" for name in phrases(ENGLISH, 3, ".")],
        [f"https://example.com/{path}" for path in phrases(ENGLISH, 4, "/")],
        [f"GB{n:02} NWBK 6016 {n:04}" for n in range(ROWS)],
        [f"{k[:5]} {k[5:10]} {k[10:]}" for k in phrases(" ".join("ABCDEFGHJKLMNP"), 15, "")],
        phrases(FIRST, 3),
        phrases("王 李 张 伟 芳 娜 敏 静", 3, ""),
        phrases(ENGLISH, 5)[:40] * 30,
    ],
)
def test_identifiers_names_and_repeated_phrases_are_not_text(cells):
    assert kind_of(typed(cells).frame["c"]) == "category"


def test_only_the_nullable_string_dtype_stands_for_text():
    kinds = [kind_of(pd.Series(["a"], dtype=dtype)) for dtype in ("string", "str", object)]
    assert kinds == ["text", "category", "category"]


def test_missing_text_is_empty_and_the_schema_holds_no_word():
    table = typed([*phrases(ENGLISH, 5), *[None, "", "NULL"] * 100])
    assert table.frame["c"].tolist() == [*phrases(ENGLISH, 5), *[""] * 300]
    stored = json.dumps(table.schema.to_json())
    assert not any(word in stored for word in ENGLISH.split())
    schema = Schema.from_json(json.loads(stored))
    assert schema.columns["c"].missing_rate == 0.5
    for cells, expected in (
        ([" new words ", None], ["new words", ""]),
        ([np.nan], [""]),
        ([7], ["7"]),
    ):
        new = apply_schema(from_frame(pd.DataFrame({"c": cells})), schema, ReadOptions()).frame
        assert (kind_of(new["c"]), new["c"].tolist()) == ("text", expected)

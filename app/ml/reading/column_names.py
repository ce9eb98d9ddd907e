"""What a column's name says of it, in English or Vietnamese. Names come as `plain_words`."""

import re

_POSTCODE = r"\b(?:post ?code|postal|zip|zipcode|cep|plz|pin ?code|buu (?:chinh|dien))\b"
_THING = (
    r"(?:\b(?:code|key|sku|no|nr|ref|type|category|hub|depot|warehouse|store|shop|branch|seller"
    r"|carrier|driver|flight|route|zone|region|district|ward|province|city|state|method|channel)"
    r"|(?:\b|seller|hub|store|shop|user|customer|product|driver)id"
    r"|(?:tracking|invoice|order|route|hub|store|zone|flight) number)$"
    r"|^(?:ma|id|loai)\b|^(?:kho|quan|quan huyen|huyen|phuong|phuong xa|tinh|tuyen|khu vuc)$"
)
_AMOUNT = r"\b(?:per|to|from|in|at|count|num|number of|distance|km)\b"
_QUANTITY = (
    r"\b(?:qty|quantity|items|units|amount|price|value|total|fee|cost|age|hour|size|volume|length"
    r"|width|height|miles|g|cm|mm|so luong|tien|gia|phi)\b"
)
_TIME = r"\b(?:at|on|date|time|timestamp|start|end)$|^(?:date|ngay|thoi gian)\b"
_REMARK = (
    r"\b(?:notes?|comments?|remarks?|description|instructions?|message|memo)$|^(?:ghi chu|mo ta)\b"
)
_SURELY_AFTERWARDS = r"\b(?:actual|final|missed|breach(?:ed)?|thuc te|(?:tre|dung) (?:han|hen))\b"
_AFTERWARDS = (
    r"\b(?:status|delay(?:ed)?|late(?:ness)?|overdue|on ?time|delivered|cancell?(?:ed|ation)?"
    r"|picked|shipped|dispatched|arrived|completed|closed|updated|modified|signed|returned"
    r"|failed|failure|refund(?:ed)?|compensation|complaints?|attempts?|reviews?|rating|feedback"
    r"|stars|csat|nps|outcome|y (?:true|pred|score)|trang thai|tinh trang|danh gia|hoan tien"
    r"|khieu nai|boi thuong|ket qua|ly do|(?:giao|phut|ngay|gio) tre|so lan giao)\b"
    # The columns that our own export adds to an order.
    r"|^(?:alert|threshold|held back|control|model version|policy version|decided at|short notice"
    r"|waiting|checkout probability|call result|moved at customer request)$"
)
_FINAL_STATE = (
    r"\b(?:last|latest|final|updated?|modified|cancell?(?:ed|ation)?|cap nhat|cuoi|huy)\b"
    r"|^decided at$"
)
# These words may name a step of the delivery, or only say what is sent, and where or how.
_SENT = r"\b(?:picked|shipped|dispatched|delivered)\b"
_BEFOREHAND = (
    r"\b(?:avg|average|mean|median|rate|ratio|share|past|prior|prev(?:ious)?|historic(?:al)?"
    r"|recent|last \d+|\d+ ?(?:d|days)|checkout(?! probability$)|max|allowed|trung binh|ty le)\b"
    r"|\b(?:seller|shop|store|merchant|restaurant|product|carrier|courier|driver|rider|hub)"
    r" (?:rating|review)"
    r"|\b(?:customer|member(?:ship)?|loyalty|account|vip|stock|traffic|weather) status"
    r"|\b(?:late night|thoi tiet|giao thong)\b"
)
_PLANNED = (
    r"\b(?:slot|window|sched(?:uled)?|plan(?:ned)?|expected|estimated?|est|eta|requested"
    r"|preferred|promised?|quoted|sla|due|deadline|cut ?off|limit|target|du kien|hen|khung gio)\b"
    r"|^han\b"
)
_DURATION = (
    r"\b(?:duration|elapsed|took|taken|transit|time|days|hours|hrs|minutes|mins?|seconds"
    r"|thoi gian|so (?:ngay|gio|phut))\b"
)
_CIRCUMSTANCE = (
    r"\b(?:distance|km|weight|kg|rain|storm|weather|traffic|district|hub|warehouse|carrier|city"
    r"|khoang cach|khoi luong|trong luong|mua|quan|kho)\b"
)


def postcode(words: str) -> bool:
    return _says(_POSTCODE, words)


def thing(words: str) -> bool:
    """Its numbers name things: hub 7 is not more than hub 6."""
    return _says(_THING, words) and not _says(_AMOUNT, words)


def time(words: str) -> bool:
    return _says(_TIME, words)


def remark(words: str) -> bool:
    return _says(_REMARK, words)


def duration(words: str) -> bool:
    return _says(_DURATION, words) and not _says(_BEFOREHAND, words)


def planned(words: str) -> bool:
    return _says(_PLANNED, words) and not _says(_SURELY_AFTERWARDS, words)


def afterwards(words: str) -> bool:
    """An outcome of this order, not a plan for it or a record of earlier ones."""
    is_outcome = _says(_SURELY_AFTERWARDS, words) or _says(_AFTERWARDS, words)
    return is_outcome and not planned(words) and not _says(_BEFOREHAND, words)


def what_is_sent(words: str) -> bool:
    """As in `goods shipped` or `shipped from`: only a word for sending suggests an outcome."""
    rest = re.sub(_SENT, "", words).strip()
    is_step = _says(r"^(?:up|is|was|)$|\b(?:by|reason|flag|state)\b", rest)
    return rest != words and not (is_step or afterwards(rest) or duration(rest) or time(rest))


def final_state(words: str) -> bool:
    """It is overwritten until the order ends, or is the end. So it tells of later times too."""
    return _says(_FINAL_STATE, words)


def quantity(words: str) -> bool:
    return any(_says(pattern, words) for pattern in (_QUANTITY, _AMOUNT, _DURATION, r"\bweight\b"))


def known_at_checkout(words: str) -> bool:
    return planned(words) or circumstance(words)


def circumstance(words: str) -> bool:
    return _says(_CIRCUMSTANCE, words) and not afterwards(words) and not duration(words)


def _says(pattern: str, words: str) -> bool:
    return re.search(pattern, words) is not None

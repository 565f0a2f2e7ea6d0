"""What a column's name hints at. A hint only chooses what to measure and to propose."""

import re
from collections.abc import Iterator
from functools import lru_cache


class Hint:
    """It applies to a name that has one of its words."""

    def __init__(self, listed: str) -> None:
        self._words = frozenset(listed.split())

    def __call__(self, name: str) -> bool:
        return any(self._words & {word, singular(word)} for word in words(name))


is_personal = Hint(
    """name firstname lastname surname fullname username nickname email mail phone mobile tel fax
    address street zip zipcode postcode postal ip ssn sin nino passport iban card cvv pin password
    passwd secret token hash salary wage income birth birthday birthdate dob born gender sex race
    ethnicity religion orientation nationality marital disability diagnosis login handle
    credential apikey auth"""
)
is_a_person = Hint(
    """user customer client patient employee person owner assignee manager agent rep author by
    driver doctor member contact reviewer approver sender recipient salesperson buyer seller"""
)
is_free_text = Hint(
    "comment note description desc message text body title subject summary remark url path query"
)
is_category = Hint(
    """status state stage type kind category class tier plan level priority severity channel method
    mode segment currency flag rating grade source role"""
)
is_lifecycle = Hint("status state stage")
moves_on = Hint(
    """year yr month quarter week day date time timestamp ts epoch period season version release
    build batch run load partition cohort campaign seq sequence index rank cumulative cum running"""
)
is_quantity = Hint(
    """amount price cost total subtotal quantity qty count cnt num revenue sale fee tax fare tip
    weight height width length size distance duration age volume speed second minute hour ms byte
    unit click view visit population cent usd eur discount"""
)
is_signed = Hint(
    """delta diff difference change growth profit margin net balance adjustment offset delay error
    return gain loss pnl score temp temperature dew celsius fahrenheit altitude elevation x y z"""
)
is_share = Hint("pct percent percentage probability prob share fraction discount humidity")
is_latitude, is_longitude = Hint("lat latitude"), Hint("lon lng longitude")
marks_arrival = Hint("created inserted loaded ingested received event occurred recorded timestamp")
marks_no_arrival = Hint(
    """due expiry expires expiration end until valid scheduled planned expected estimated next first
    deleted cancelled canceled closed"""
)
# Rows move from one day to another in such a column, so it can't count them.
is_overwritten = Hint("updated modified changed synced last")
_KEY_ENDINGS = frozenset({"id", "key", "uuid", "guid", "sk", "pk", "code", "number", "no", "sku"})
_LAYERS = frozenset({"dim", "fct", "fact", "stg", "int", "raw", "base", "tbl"})


@lru_cache(maxsize=8192)
def words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


def singular(word: str) -> str:
    return re.sub(r"ies$", "y", re.sub(r"(?<=ss|us|ch|sh|.x)es$|(?<![su])(?<!ie)s$", "", word))


def is_identifier(name: str) -> bool:
    return not _KEY_ENDINGS.isdisjoint(words(name)[-1:])


def hides_values(name: str) -> bool:
    """`customer` may hold people's names, and `customer_type` doesn't."""
    last = "_".join(words(name)[-1:])
    return is_personal(name) or is_free_text(name) or (is_a_person(name) and not is_category(last))


def entity_of_column(name: str) -> str:
    """`customer` for `customer_id`, and nothing for `id`."""
    return "_".join(words(name)[: -1 if is_identifier(name) else None])


def entity_of_table(name: str) -> str:
    """`customer` for `dim_customers` and for `stg_shop__customers`."""
    parts = words(name.rpartition("__")[2])
    parts = parts[1:] if len(parts) > 1 and parts[0] in _LAYERS else parts
    return "_".join([*parts[:-1], *map(singular, parts[-1:])])


def is_own_key(column: str, table: str) -> bool:
    """As `id` and `item_id` are in `order_items`, where `order_id` is not."""
    entity = entity_of_column(column)
    return is_identifier(column) and f"_{entity_of_table(table)}".endswith(entity and f"_{entity}")


def tables_for(entity: str) -> Iterator[str]:
    """The usual names of an entity's table."""
    ending = "es" if entity.endswith(("s", "x", "ch", "sh")) else "s"
    plural = re.sub(r"(?<=[^aeiou])ys$", "ies", entity + ending)
    return (prefix + name for prefix in ("", "dim_") for name in (plural, entity))

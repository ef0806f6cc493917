"""Which cells of a column the explore page may publish, so that it identifies no one.

A list of people looks much like any other category, so a column is judged by its name and by the
shape of its levels. Where that leaves doubt, no level is named.
"""

import re
from itertools import takewhile

from harness.data.dataset import Dataset
from harness.read.infer.kinds import name_words, suggests_id
from harness.score.segments import MIN_ROWS

# Among more levels than these, which may be IDs, only one with a large share of the rows is named,
# unless the column is called after a category.
FEW_LEVELS, LARGE_SHARE = 20, 0.05
JUDGED_LEVELS = 100  # the commonest, by which a column is taken for people's names or not
CATEGORY_ENDING = re.compile(
    r"""
    \b( airline|airport|band|bank|branch|brand|browser|carrier|category|channel|city|class|company
    | country|county|currency|department|diagnosis|district|drug|education|employer|grade|group
    | industry|item|job|language|level|make|manufacturer|merchant|method|mode|model|nationality
    | occupation|plan|position|product|profession|province|purpose|rating|reason|region|retailer
    | role|sector|segment|service|shop|state|status|store|tier|town|type
    | beruf|land|pais|pays|producto|produit|produkt
    | (?<!account\ )title | (?<=\ )source  # an account's title, or a bare source, may be a person
    )(s|name|title|type)?$
    """,
    re.VERBOSE,
)
CATEGORY_IN_OTHER_SCRIPTS = re.compile(
    "(país|страна|город|товар|国家?|城市|商品|商户|职业|職業|국가)$", re.I
)
PERSON_WORD = re.compile(
    r"\w*name|(account|card|policy)?holder|address|agent|analyst|applicant|author"
    r"|beneficiary|borrower|buyer|by|client|cust|customer|doctor|driver|email|employee"
    r"|login|manager|member|nurse|officer|operator|owner|passport|patient|payee|payer|person|phone"
    r"|physician|recipient|rep|reviewer|seller|sender|ssn|staff|student|surgeon|teacher|user"
    r"|apellido|cliente|kunde|naam|nom|nombre|nome|prenom"
)
PERSON_IN_OTHER_SCRIPTS = re.compile("имя|фамилия|фио|姓名|名前|氏名|이름|성명|اسم|नाम", re.I)
SUFFIXES = "code", "desc", "description", "id", "name", "no", "number"
NOT_A_SURNAME = re.compile(
    r"assistant|card|consultant|corp|developer|director|engineer|executive|gmbh|inc|llc|ltd|plc"
    r"|scientist|specialist|technician|worker"
)
ID_OR_TEXT = re.compile(
    r"""
    \w@\w | :// | \d(\.\d+){3}                    # an email address, a URL or an IP address
    | (^|[a-z][-_#]?)\d{6}\d*$ | \d{9}            # a long code, but not a range of amounts
    | \d{3}[-. )]+\d{2,}[-. ]\d{3}                # a card or telephone number in groups
    | (?=[a-z]*\d)[a-z\d]{16} | [a-f\d]{8}-[a-f\d]{4}-  # a hash or a UUID
    | (\S+\s+){7}\S | .{61}                       # a sentence
    """,
    re.VERBOSE | re.IGNORECASE,
)


def _subject_words(column: str) -> list[str]:
    """The words that say what a column holds: `country` in `country_of_birth`."""
    words = name_words(column)
    first = list(takewhile(lambda word: word not in ("of", "per"), words))
    return first if set(first).difference(SUFFIXES) else words


def _names_a_category(column: str) -> bool:
    """True for names like `customer_type`, `merchant_name` or `job_title`."""
    words = " ".join(word for word in _subject_words(column) if word not in SUFFIXES)
    return bool(CATEGORY_ENDING.search(words) or CATEGORY_IN_OTHER_SCRIPTS.search(column))


def names_people(column: str) -> bool:
    """True for names like `surname`, `approved_by` or `patient_no`, and for any other ID."""
    words = _subject_words(column)
    last = words[-2:] if words and words[-1] in SUFFIXES else words[-1:]
    person = any(map(PERSON_WORD.fullmatch, last)) or PERSON_IN_OTHER_SCRIPTS.search(column)
    return bool(person or suggests_id(column)) and not _names_a_category(column)


def _is_like_a_name(level: str) -> bool:
    """True for "Ana de Souza", "SMITH, J." or "ana.souza". A script may have no capitals."""
    words = re.findall(r"[^\s,]+", level)
    if len(words) < 2:
        return bool(re.fullmatch(r"[^\W\d_]+\.[^\W\d_]{3,}\d*", level))
    last = words[-1].lower().rstrip(".")
    if any(each.fullmatch(last) for each in (NOT_A_SURNAME, PERSON_WORD, CATEGORY_ENDING)):
        return False  # such as "Acme Ltd", "Sales Manager" or "Corner Shop"
    capitals = not (words[0][0].islower() or words[-1][0].islower())
    return capitals and not re.search(r"[\d$%&+/<=>]", level)


def publishable_levels(dataset: Dataset, column: str) -> set[str]:
    """The levels of a category that the page may name. One card or customer can have many rows."""
    roles = dataset.roles
    subjects = roles.group, roles.account, *roles.entity, *"+".join(roles.entity).split("+")
    sizes = dataset.X[column].value_counts()
    sizes, category = sizes[sizes > 0], _names_a_category(column)
    names = [_is_like_a_name(str(level)) for level in sizes.index[:JUDGED_LEVELS]]
    like_names = 2 * sum(names) >= len(names) and not category
    if column in subjects or names_people(column) or like_names:
        return set()
    many = len(sizes) > FEW_LEVELS and not category
    common = sizes.index[sizes >= max(MIN_ROWS, many * LARGE_SHARE * len(dataset.X))]
    return {level for level in map(str, common) if not ID_OR_TEXT.search(level)}

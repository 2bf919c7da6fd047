r"""The SQL that reduces an error's message to its *wording*: its words and its status codes.

Messages that differ only in ids, addresses, numbers, times or quoted values have the same wording.
The first rules put two underscores before each number that is a code, and before each quote that
opens a message rather than a value. The later rules drop all numbers and quotes that lack the mark.

The patterns are PostgreSQL's, in which the longest alternative wins. `\m` and `\M` are the start
and the end of a word, and `\Y` is a place that is neither. They hold no percent sign, which the
driver would take for a parameter. An index stores what they give, so a change needs a migration.
"""

from string import punctuation
from typing import NamedTuple


class Rule(NamedTuple):
    """Replaces whatever matches any of its patterns."""

    patterns: list[str]
    replacement: str = " "
    flags: str = "g"

    def apply_to(self, sql: str) -> str:
        arguments = map(_literal, ["|".join(self.patterns), self.replacement, self.flags])
        return f"regexp_replace({sql}, {', '.join(arguments)})"


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _quoted(quote: str) -> list[str]:
    """A value between such quotes, and the second half of one that the cut has gone through."""
    # An apostrophe follows a letter, and a closing quote may follow the end of a sentence.
    opening = rf"[^\w.!?)>\n]b?{quote}"
    return [
        rf"{opening}(?:[^{quote}\\\n]|\\.|{quote}\w)*(?:{quote}\Y|\n)",
        rf"\n(?:[^{quote}\n]|\w{quote}\w)*{quote}\Y",
    ]


_STATUS = r"[1-5]\d\d"  # Of HTTP or SMTP.
# In "503 rows" a word follows that makes the number a count. In "503 from" it does not.
_NO_COUNT = r"\M(?![.,:/-]\d| ?[a-z\u0080-\uffff])| (?:for|from|on|when|while|error|response)\M"
_CODE = r"\d{1,5}\M(?![.:/-]\d)"  # A short number that is not the start of a date or an address.
_QUOTE = "['\"]"
_CURLY_QUOTES = r"\u00ab\u00bb\u2018\u201a-\u201e\u300c-\u300f"  # Django's, and other languages'.
_START = r"^(?!builtins\.KeyError)\S+ "  # Of a message. That of a KeyError is only a value.
_PIECE = r"[\w\x25&+./:=?@-]*"  # What the cut leaves of a word or an address.

# A stored message is on one line, so line breaks can show where its middle was cut out. There are
# three, because the value on either side may take one with it.
_MARK_THE_CUT = Rule([rf"{_PIECE} \[\.\.\. [\d,]+ characters cut \.\.\.\] {_PIECE}"], "\n\n\n")

_MARK_CODES_BY_WHAT_PRECEDES = Rule(
    [
        # [Errno 111], exit status 2, status_code=503 and "code": 21211
        r"(?:\merror |(?:errno|signal|status|sqlstate|(?:exit|status|return|with|error)[ _]?code"
        rf"|\mexit(?:ed with)?|{_QUOTE}code)(?:[ =]|{_QUOTE}?: ?{_QUOTE}?))-?(?={_CODE})",
        # HTTP/1.1 503, <Response [503]>, ApiError: 503, and botocore's: An error occurred (503)
        r"(?:(?:http|smtp|api|status|response)(?:error|exception)?|\mcode|\merror occurred)"
        rf"(?:/[\d.]+)?[ :=([]+(?={_STATUS}\M)",
        # The server returned 503, and: Expected 200, got 503
        r"(?:returned|responded|replied|answered|said|failed with|\merror:|\m20\d,? (?:but )?got)"
        rf"(?: with| an?)?:? (?={_STATUS}(?:{_NO_COUNT}))",
        rf"(?:got|received)(?: an?)? (?={_STATUS} (?:from|error|response|status)\M)",
        # Only an error's status counts at the start, in "failed (413)" and in: GET /orders -> 503
        rf"(?:{_START}[[(]?|(?:failed|\merror)[ :,'([]+|/\S* (?:[=-]+>? |\()?)"
        rf"(?=[45]\d\d(?:{_NO_COUNT}))",
        # (550, b'No such user')
        rf"(?:{_START}|': |error)\((?=\d+, {_QUOTE})",
        rf"\((?=\d+, b{_QUOTE})",
        # httpx's: Client error '404 Not Found'
        rf"(?:error|response) '(?={_STATUS} )",
    ],
    r"\&__",
    flags="gi",
)

_MARK_CODES_BY_WHAT_FOLLOWS = Rule(
    [
        # The words of requests, aiohttp and urllib3.
        rf"\m{_STATUS}(?: Client Error| Server Error|, message=| error responses)",
        # 450 Mailbox unavailable, but not: 450 orders failed
        r"(?<=: )[45]\d\d [A-Z][a-z]",
    ],
    r"__\&",
)

# 550 5.1.1 becomes __550 __5_1_1.
_MARK_ENHANCED_SMTP_CODES = Rule(
    [r"\m_*([45]\d\d)([ ,b'\"#-]+)([45])\.(\d+)\.(\d+)"], r"__\1\2__\3_\4_\5"
)

_MARK_QUOTED_MESSAGES = Rule(
    [
        # What the server said after its code, and the message of an exception inside another.
        rf"(?:\m__\d+[ :,-]+|error\(|exception\(|message=|reason=)b?(?={_QUOTE})",
        # A quote that begins with a code, or is a body in JSON.
        rf"[ (]b?(?={_QUOTE}__\d|'\{{\")",
        # {"message": "Card declined"}
        rf"{_QUOTE}(?:error\w*|message|msg|detail|reason|code|status){_QUOTE}: ?\[?(?={_QUOTE})",
        # The first of an exception's arguments, and Django's: {'age': ['Too young']}
        rf"(?:{_START}\(|^\S*ValidationError: (?:\{{'\w+': )?\[)(?={_QUOTE})",
        # A sentence in a list or a tuple: ['This field is required.']
        rf"[[(](?={_QUOTE}[^'\"]+ [^'\"]+\.{_QUOTE})",
    ],
    r"\& __",
    flags="gi",
)

_DROP_VALUES_AND_ADDRESSES = Rule(
    [
        *_quoted("'"),
        *_quoted('"'),
        # An apostrophe opens nothing, and closes nothing inside a word.
        rf"[{_CURLY_QUOTES}](?:[^{_CURLY_QUOTES}\u2019\n]|\u2019\w)*[{_CURLY_QUOTES}\u2019]",
        r"`[^`\n]*`",
        r"Command '[^\n]*' (?:returned|died|timed)",  # Its own quotes are not escaped.
        r"<\w+: [^>\n]*>",  # <User: Ada Lovelace>
        r"=\([^)\n]*\)|\)=\([^\n]*\)|row contains [^\n]*",  # PostgreSQL's: Key (name)=(Ada)
        r"[^\s\"<(:]*@[^\s'\",]*",  # An email address.
        r"(?:\w+:/|\Y|[\w.-]+/[\w.-]+)/[^\s'\"]*",  # A URL or a path.
    ]
)

# Random letters nearly always have one of these, which a name such as NoSuchKey hardly ever has.
_SIGNS_OF_CHANCE = [
    "[B-DF-HJ-NP-TV-Z][acdf-np-xz][A-Z]",  # Two letters that are no word: Xk
    "[a-z][B-NP-Z][A-Z][a-z]",  # One letter that is no word.
    r"[a-z][A-Z]\M|\m[a-z][a-z]?[A-Z]",
    "[A-Z][a-z][A-Z]+[a-z][A-Z]",
    "[a-z][QJ][b-df-hj-np-tv-z]|[A-Z][a-z]*[qj][b-df-hj-np-tv-z]",
]

_DROP_IDS_AND_NUMBERS = Rule(
    [
        # Any word with a digit, and a host with its port.
        r"\m_?(?:[A-Za-z0-9][\w.-]*:?)?\d[\w-]*",
        # A host or a file, and an IPv6 address.
        r"\m[A-Za-z0-9][\w.-]*\.[a-z]+\M|\m[\da-f]*:[\da-f]*:[\da-f:]*",
        # An id that happens to have no digit.
        r"\m[a-f]{6,}\M|\m[a-z]+_[a-z]*[A-Z][A-Za-z]{5,}|(?:\mid|_id|Id|ID)[:=] ?[\w-]+",
        rf"\m[A-Za-z-]*(?:{'|'.join(_SIGNS_OF_CHANCE)})[\w-]*",
        # The words in a time.
        r"\m(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?|[AP]M)\M",
        r"\m(?:Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec)(?:[a-z]*(?:ary|ber)|ch|il|ust|[ety])?\M",
        # "1 row" and "2 rows" differ only in a number.
        r"s\M",
    ]
)

_SPACE_AND_PUNCTUATION = _literal(" " + punctuation.replace("%", "")) + " || chr(37)"

# How much is left on each side of a cut depends on the length of the values, so only the first and
# the last letters count.
_KEEP_THE_START = Rule([r"^([^\n]{80})[^\n]*\n"], "\\1\n")
_KEEP_THE_END = Rule([r"\n.*([^\n]{40})$"], "\n\\1")


def wording_of(error_type: str, message: str) -> str:
    """Takes the SQL for the exception's class and for its message."""
    # The collation makes the patterns mean the same on every server. A message has no more than
    # 600 characters, unless many of them had to be escaped.
    sql = f"""({error_type} || ': ' || left({message}, 600)) COLLATE "C\""""
    sql = rf"replace({sql}, '\n', ' ')"  # This is how repr() shows a line break.
    for rule in (
        _MARK_THE_CUT,
        _MARK_CODES_BY_WHAT_PRECEDES,
        _MARK_CODES_BY_WHAT_FOLLOWS,
        _MARK_ENHANCED_SMTP_CODES,
        _MARK_QUOTED_MESSAGES,
        _DROP_VALUES_AND_ADDRESSES,
        _DROP_IDS_AND_NUMBERS,
    ):
        sql = rule.apply_to(sql)
    sql = f"translate({sql}, {_SPACE_AND_PUNCTUATION}, '')"
    return _KEEP_THE_END.apply_to(_KEEP_THE_START.apply_to(sql))

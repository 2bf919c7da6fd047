from importlib import import_module

from django.db import migrations, models

from jobs.migrations._operations import AddIndexWhileInUse
from jobs.models.expressions import PostgresSQL

RunSQLOnPostgreSQL = import_module("jobs.migrations.0001_initial").RunSQLOnPostgreSQL

# These are copies of the SQL that `jobs.models.causes` puts together and explains.
CAUSE = (
    "hashtextextended(task || ' ' || coalesce(error_type, '') || ' ' || coalesce(error_place, "
    "'') || ' ' || regexp_replace(regexp_replace(translate(regexp_replace(regexp_replace("
    "regexp_replace(regexp_replace(regexp_replace(regexp_replace(regexp_replace(replace(("
    "coalesce(error_type, '') || ': ' || left(coalesce(error_message, ''), 600)) COLLATE "
    "\"C\", '\\n', ' '), '[\\w\\x25&+./:=?@-]* \\[\\.\\.\\. [\\d,]+ characters cut "
    "\\.\\.\\.\\] [\\w\\x25&+./:=?@-]*', '\n\n\n', 'g'), '(?:\\merror |(?:errno|signal|status|"
    "sqlstate|(?:exit|status|return|with|error)[ _]?code|\\mexit(?:ed with)?|[''\"]code)(?:[ "
    "=]|[''\"]?: ?[''\"]?))-?(?=\\d{1,5}\\M(?![.:/-]\\d))|(?:(?:http|smtp|api|status|"
    "response)(?:error|exception)?|\\mcode|\\merror occurred)(?:/[\\d.]+)?[ :=([]+("
    "?=[1-5]\\d\\d\\M)|(?:returned|responded|replied|answered|said|failed with|\\merror:|"
    "\\m20\\d,? (?:but )?got)(?: with| an?)?:? (?=[1-5]\\d\\d(?:\\M(?![.,:/-]\\d| "
    "?[a-z\\u0080-\\uffff])| (?:for|from|on|when|while|error|response)\\M))|(?:got|received)("
    "?: an?)? (?=[1-5]\\d\\d (?:from|error|response|status)\\M)|(?:^("
    "?!builtins\\.KeyError)\\S+ [[(]?|(?:failed|\\merror)[ :,''([]+|/\\S* (?:[=-]+>? |\\()?)("
    "?=[45]\\d\\d(?:\\M(?![.,:/-]\\d| ?[a-z\\u0080-\\uffff])| (?:for|from|on|when|while|error|"
    "response)\\M))|(?:^(?!builtins\\.KeyError)\\S+ |'': |error)\\((?=\\d+, [''\"])|\\(("
    "?=\\d+, b[''\"])|(?:error|response) ''(?=[1-5]\\d\\d )', '\\&__', 'gi'), "
    "'\\m[1-5]\\d\\d(?: Client Error| Server Error|, message=| error responses)|(?<=: "
    ")[45]\\d\\d [A-Z][a-z]', '__\\&', 'g'), '\\m_*([45]\\d\\d)([ ,b''\\\"#-]+)("
    "[45])\\.(\\d+)\\.(\\d+)', '__\\1\\2__\\3_\\4_\\5', 'g'), '(?:\\m__\\d+[ :,-]+|error\\(|"
    "exception\\(|message=|reason=)b?(?=[''\"])|[ (]b?(?=[''\"]__\\d|''\\{\\\")|[''\"]("
    "?:error\\w*|message|msg|detail|reason|code|status)[''\"]: ?\\[?(?=[''\"])|(?:^("
    "?!builtins\\.KeyError)\\S+ \\(|^\\S*ValidationError: (?:\\{''\\w+'': )?\\[)("
    "?=[''\"])|[[(](?=[''\"][^''\\\"]+ [^''\\\"]+\\.[''\"])', '\\& __', 'gi'), "
    "'[^\\w.!?)>\\n]b?''(?:[^''\\\\\\n]|\\\\.|''\\w)*(?:''\\Y|\\n)|\\n(?:[^''\\n]|"
    "\\w''\\w)*''\\Y|[^\\w.!?)>\\n]b?\"(?:[^\"\\\\\\n]|\\\\.|\"\\w)*(?:\"\\Y|\\n)|\\n("
    '?:[^"\\n]|\\w"\\w)*"\\Y|[\\u00ab\\u00bb\\u2018\\u201a-\\u201e\\u300c-\\u300f]('
    "?:[^\\u00ab\\u00bb\\u2018\\u201a-\\u201e\\u300c-\\u300f\\u2019\\n]|"
    "\\u2019\\w)*[\\u00ab\\u00bb\\u2018\\u201a-\\u201e\\u300c-\\u300f\\u2019]|`[^`\\n]*`|"
    "Command ''[^\\n]*'' (?:returned|died|timed)|<\\w+: [^>\\n]*>|=\\([^)\\n]*\\)|\\)=\\("
    "[^\\n]*\\)|row contains [^\\n]*|[^\\s\\\"<(:]*@[^\\s''\\\",]*|(?:\\w+:/|\\Y|"
    "[\\w.-]+/[\\w.-]+)/[^\\s''\\\"]*', ' ', 'g'), '\\m_?("
    "?:[A-Za-z0-9][\\w.-]*:?)?\\d[\\w-]*|\\m[A-Za-z0-9][\\w.-]*\\.[a-z]+\\M|"
    "\\m[\\da-f]*:[\\da-f]*:[\\da-f:]*|\\m[a-f]{6,}\\M|\\m[a-z]+_[a-z]*[A-Z][A-Za-z]{5,}|("
    "?:\\mid|_id|Id|ID)[:=] ?[\\w-]+|\\m[A-Za-z-]*(?:[B-DF-HJ-NP-TV-Z][acdf-np-xz][A-Z]|"
    "[a-z][B-NP-Z][A-Z][a-z]|[a-z][A-Z]\\M|\\m[a-z][a-z]?[A-Z]|[A-Z][a-z][A-Z]+[a-z][A-Z]|"
    "[a-z][QJ][b-df-hj-np-tv-z]|[A-Z][a-z]*[qj][b-df-hj-np-tv-z])[\\w-]*|\\m(?:(?:Mon|Tues?|"
    "Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?|[AP]M)\\M|\\m(?:Jan|Feb|Mar|Apr|May|"
    "Ju[nl]|Aug|Sep|Oct|Nov|Dec)(?:[a-z]*(?:ary|ber)|ch|il|ust|[ety])?\\M|s\\M', ' ', 'g'), ' "
    "!\"#$&''()*+,-./:;<=>?@[\\]^_`{|}~' || chr(37), ''), '^([^\\n]{80})[^\\n]*\\n', "
    "'\\1\n', 'g'), '\\n.*([^\\n]{40})$', '\n\\1', 'g'), 0)"
)
SIZE = (
    "CASE WHEN state IN ('retryable', 'failed') THEN\n"
    "    CASE WHEN octet_length(task || ' ' || coalesce(error_type, '') || ' ' || "
    "coalesce(error_place, '') || ' ' || coalesce(error_message, '')) <= 2500 THEN "
    "'fits' ELSE 'long' END\n"
    "END"
)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0013_used_forms")]
    atomic = False

    operations = [
        AddIndexWhileInUse(
            "job",
            models.Index(
                PostgresSQL(CAUSE, models.BigIntegerField()),
                models.F("state"),
                models.F("id"),
                name="jobs_job_cause",
                include=[
                    "task",
                    "error_type",
                    "error_place",
                    "error_message",
                    "started_at",
                    "attempted_at",
                    "finished_at",
                ],
                condition=models.Q(PostgresSQL(f"{SIZE} = 'fits'", models.BooleanField())),
            ),
        ),
        # Otherwise each ANALYZE would work out the cause of every failed job in its sample again.
        RunSQLOnPostgreSQL(
            "ALTER INDEX jobs_job_cause ALTER COLUMN 1 SET STATISTICS 0", migrations.RunSQL.noop
        ),
        AddIndexWhileInUse(
            "job",
            models.Index(
                name="jobs_job_long_error",
                fields=["id"],
                condition=models.Q(PostgresSQL(f"{SIZE} = 'long'", models.BooleanField())),
            ),
        ),
    ]

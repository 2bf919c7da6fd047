"""The site's own apps, and the settings that only they need."""

SITE_APPS = [
    "eventail.accounts",
    "eventail.teams",
    "eventail.sessions",
    "eventail.mail",
    "eventail.invites",
    "eventail.files",
]

# These run after Django's authentication and message middleware.
SITE_MIDDLEWARE = [
    "eventail.accounts.middleware.record_visit",
    "eventail.files.middleware.refuse_large_uploads",
]

SITE_CONTEXT_PROCESSORS: list[str] = []

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "login"

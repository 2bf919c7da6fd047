"""The queue's pages in Django's admin. Django imports this only when the admin is installed.

`job_admin` has the routes and checks the permissions. The pages are `overview`, `job_list`,
`job_detail`, `key_pages` and `schedule_list`. `actions` handles their buttons, and `queries` finds
the jobs to list or to act on.
"""

from django.contrib import admin

from jobs.admin.api_key_admin import ApiKeyAdmin
from jobs.admin.job_admin import JobAdmin
from jobs.models import ApiKey, Job

admin.site.register(Job, JobAdmin)
admin.site.register(ApiKey, ApiKeyAdmin)

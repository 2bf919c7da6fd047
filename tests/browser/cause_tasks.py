import smtplib

from jobs import task


@task(max_attempts=1)
def deliver(address, code):
    raise smtplib.SMTPRecipientsRefused({address: (code, f"<{address}>: Rejected".encode())})

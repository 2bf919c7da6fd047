"""Lets a page ask how far a picture's upload has come, with no help from its view."""

from django import template

from eventail.files.models import Picture
from eventail.files.waiting import Progress

register = template.Library()


@register.filter
def progress(picture: Picture) -> Progress:
    return Progress(picture)

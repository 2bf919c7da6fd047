"""Users, their password resets, and the counts behind the rate limits."""

from typing import Any, ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import PermissionsMixin
from django.contrib.auth.tokens import default_token_generator
from django.db import models, transaction
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from eventail.mail.addresses import normalize_if_valid
from eventail.mail.messages import absolute_url
from eventail.mail.models import AddressColumn, Mailing


class UserManager(BaseUserManager["User"]):
    """Creates users, and finds one however the address was typed."""

    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(email=normalize_if_valid(username or ""))

    def create_user(self, email: str, password: str | None = None, **fields: Any) -> "User":
        user = self.model(email=email, **fields)
        user.set_password(password)
        user.save(using=self._db)
        return user

    def create_superuser(self, email: str, password: str | None = None, **fields: Any) -> "User":
        return self.create_user(email, password, is_staff=True, is_superuser=True, **fields)


class User(AbstractBaseUser, PermissionsMixin):
    """An account. Its email address is what the person signs in with."""

    email = AddressColumn("email address", unique=True)
    name = models.CharField(max_length=100, blank=True)
    is_active = models.BooleanField("active", default=True)
    is_staff = models.BooleanField("staff", default=False, help_text="May open the admin.")
    created_at = models.DateTimeField(auto_now_add=True)
    # Indexed for the sweeper.
    last_seen_at = models.DateTimeField(default=timezone.now, db_index=True, editable=False)

    objects: ClassVar[UserManager] = UserManager()

    USERNAME_FIELD = "email"
    EMAIL_FIELD = "email"

    def __str__(self) -> str:
        return self.name or self.email


class UserRelation(models.Model):
    """The base of the rows that keep an account from being swept: memberships and hosts."""

    user = models.ForeignKey(User, models.CASCADE)

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        # We lock the user now, so that `sweep_users` skips this account. The foreign key locks it
        # too, but Django defers that until the commit, and by then the account could be gone.
        with transaction.atomic():
            User.objects.select_for_update(no_key=True).get(pk=self.user_id)
            super().save(*args, **kwargs)


class PasswordReset(Mailing):
    """A user's latest password reset email. The link's token is not stored."""

    template = "email/password_reset"

    user = models.OneToOneField(User, models.CASCADE)

    def __str__(self) -> str:
        return f"Password reset for {self.user.email}"

    def recipient(self) -> str | None:
        return self.user.email if self.user.is_active else None

    def email_context(self) -> dict[str, Any]:
        uid = urlsafe_base64_encode(str(self.user_id).encode())
        token = default_token_generator.make_token(self.user)
        return {"user": self.user, "link": absolute_url("password_reset_confirm", uid, token)}


class Allowance(models.Model):
    """How much of one rate limit one subject has used in the window that ends at `renews_at`."""

    key = models.CharField(max_length=64, primary_key=True)
    used = models.IntegerField(default=0)
    # Nothing reads this. It gives the upsert in `RateLimit.consume` a column to update.
    locked_at = models.DateTimeField(auto_now=True)
    renews_at = models.DateTimeField(db_index=True)  # Indexed for the sweeper.

    def __str__(self) -> str:
        return self.key

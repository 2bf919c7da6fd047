"""The forms for signing in, resetting a password, and creating or renaming an account."""

from typing import Any

from django import forms
from django.contrib.admin.forms import AdminAuthenticationForm
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.password_validation import validate_password

from eventail.accounts import rate_limits
from eventail.accounts.models import User
from eventail.mail.forms import AddressField


class SignInForm(AuthenticationForm):
    """Signs a user in by email address, within the rate limits on failed sign-ins."""

    username = AddressField(label="Email address")

    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "That address and password do not match an account.",
    }

    def clean(self) -> dict[str, Any]:
        if self.errors or self.request is None:
            return self.cleaned_data
        address, client = self.cleaned_data["username"], rate_limits.client_ip(self.request)
        # We count the attempt before checking the password, and take it back if the password is
        # right. If we counted afterwards, guesses sent at the same moment would all be checked.
        rate_limits.SIGN_INS_PER_CLIENT.consume(client)
        rate_limits.SIGN_INS_PER_ACCOUNT.consume(address)
        cleaned = super().clean()
        rate_limits.SIGN_INS_PER_CLIENT.refund(client)
        rate_limits.SIGN_INS_PER_ACCOUNT.reset(address)
        return cleaned


class AdminSignInForm(SignInForm, AdminAuthenticationForm):
    """The admin's sign-in form. It admits only staff, and shares the site's rate limits."""

    error_messages = AdminAuthenticationForm.error_messages


class ResetRequestForm(forms.Form):
    """Asks for the address to which a password reset link should go."""

    email = AddressField(label="Email address")


class NameForm(forms.ModelForm[User]):
    """Changes the name that other people see."""

    class Meta:
        model = User
        fields = ("name",)


class NewAccountForm(forms.Form):
    """Asks an invited person for a name and a password. The address comes from the invite."""

    name = forms.CharField(
        label="Your name",
        max_length=100,
        required=False,
        widget=forms.TextInput({"autocomplete": "name"}),
    )
    password = forms.CharField(
        label="Choose a password",
        help_text="At least 8 characters.",
        strip=False,
        validators=[validate_password],
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
